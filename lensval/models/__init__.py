"""Models of one lens: their settings, mocks and fits."""
