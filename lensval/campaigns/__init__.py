"""Simulate, fit and score many mocks."""
