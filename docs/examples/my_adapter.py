import numpy as np


class SIS:
    """Stands for a profile of your own code."""

    def __init__(self, theta_E, center_x=0.0, center_y=0.0):
        self.theta_E, self.center = theta_E, center_x + 1j * center_y

    def _polar(self, x, y):
        z = x + 1j * y - self.center
        return np.abs(z), np.angle(z)

    def potential(self, x, y):
        return self.theta_E * self._polar(x, y)[0]

    def deflection(self, x, y):
        _, angle = self._polar(x, y)
        return self.theta_E * np.cos(angle), self.theta_E * np.sin(angle)

    def convergence(self, x, y):
        return self.theta_E / (2 * self._polar(x, y)[0])

    def hessian(self, x, y):
        kappa, (_, angle) = self.convergence(x, y), self._polar(x, y)
        gamma1, gamma2 = -kappa * np.cos(2 * angle), -kappa * np.sin(2 * angle)
        return kappa + gamma1, gamma2, kappa - gamma1


class MyCode:
    name = "my code"
    version = "1.0"

    def profile(self, kind, **parameters):
        return SIS(**parameters) if kind == "sis" else None
