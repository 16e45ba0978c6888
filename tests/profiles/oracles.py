"""The two updates in plain NumPy, written from their equations."""

import copy

import numpy as np
from scipy.special import log_ndtr, ndtr

TABLE_1 = np.array(
    [(20, 3, 45), (18, 3, 40), (16, 2, 35), (20, 4, 39), (15, 3, 38), (40, 4, 40), (38, 2, 50)],
    float,
)
"""The paper's table 1. Its fifth item is chosen."""


def forces_step(ideal, history, listed, pick, low, high, settings):
    """The next ideal point, and the list of all the w so far."""
    span, n = high - low, len(ideal)
    window = history[-max(settings.window, 1) :]
    weights = (
        np.mean(window, axis=0) if window and "weighted" in settings.method else np.ones(n) / n
    )
    above, chosen = listed[:pick], listed[pick]
    shares = np.ones(pick)
    if "dynamic" in settings.method and pick:
        columns = []
        for gaps in (np.abs(above - chosen) / span).T:
            ranks = np.unique(gaps.round(11), return_inverse=True)[1] + 1
            sizes = np.sqrt(2.0 ** (ranks + 1) - 1)
            columns.append(sizes / sizes.sum())
        shares = np.mean(columns, axis=0)

    def force(gap):
        gap = (gap / span).round(12)
        return np.sign(gap) * np.where(gap == 0, 1, np.abs(gap)) ** (1 - settings.omega)

    total = settings.theta * force(chosen - ideal) + shares @ force(ideal - above)
    ideal = np.clip(ideal + settings.step * span * weights * total, low, high)
    errors = np.abs(chosen - ideal) / span
    w = (1 - errors / errors.sum()) / (n - 1) if errors.sum() and n > 1 else np.ones(n) / n
    return ideal, [*history, w]


def ratio(t):
    return np.exp(-t * t / 2 - np.log(2 * np.pi) / 2 - log_ndtr(t))


class PlainBayes:
    """One person under the cold prior, for up to six numeric attributes, with a position effect."""

    NOISES, STRAYS = np.array([0.2, 0.6, 1.8]), np.array([0.02, 0.25])

    def __init__(self, catalogue, knots=13, habits=True, drift=0.00005):
        n = catalogue.shape[1]
        self.a, self.drift = 12 / np.sqrt(n), drift
        levels = np.r_[(np.arange(20) + 0.5) / 20, 0, 1]
        flats = [((n + 0.5) / 8, half) for half in (0.08, 0.18) for n in range(8)]
        middles, halves = np.array([*((level, 0) for level in levels), *flats]).T
        ends = np.clip([middles - halves, middles + halves], 0, 1)[:, :, None]
        self.mass = np.tile(np.r_[np.full(20, 0.014), 0.035, 0.035, np.full(16, 0.15 / 16)], 2)
        self.knots, self.shapes, self.blocks, self.R, self.T, self.nu = [], [], [], [], [], []
        means, covariances = [], []
        for column in catalogue.T:
            points = np.unique(column)
            if len(points) > knots:
                points = np.unique(np.quantile(column, np.linspace(0, 1, knots)))
            ranks = np.linspace(0, 1, len(points))
            by_value = np.abs(
                points - points.clip(*np.quantile(column, ends.ravel()).reshape(ends.shape))
            )
            f = -np.vstack((by_value / (12**0.5 * column.std()), np.abs(ranks - ranks.clip(*ends))))
            f -= f.mean(axis=1, keepdims=True)
            m0 = np.sqrt(2 / np.pi) * 0.88 * self.a * self.mass @ f
            M = 1.12 * self.a**2 * (f.T * self.mass) @ f
            R = 0.02 * M + (0.008 * self.a) ** 2 * np.eye(len(points))
            first = sum(map(len, means))
            means.append(m0)
            covariances.append(M - np.outer(m0, m0) + R)
            self.knots.append(points)
            self.shapes.append(f)
            self.blocks.append(slice(first, first + len(points)))
            self.R.append(R)
            self.T.append(np.linalg.inv(covariances[-1]))
            self.nu.append(self.T[-1] @ m0)
        self.mu = np.concatenate([*means, [0]])
        self.Sigma = np.eye(len(self.mu)) * 0.35**2
        for block, covariance in zip(self.blocks, covariances, strict=True):
            self.Sigma[block, block] = covariance
        chances = ([0.45, 0.35, 0.2], [0.85, 0.15]) if habits else ([0, 1, 0], [1.0, 0])
        self.habits = np.outer(*chances)
        self.alarm = self.updates = self.turn = 0
        self.prior, self.resets = copy.deepcopy(vars(self)), 0

    def features(self, listed):
        columns = []
        for points, values in zip(self.knots, listed.T, strict=True):
            place = np.interp(values, points, np.arange(len(points)))
            columns.append(np.maximum(1 - np.abs(place[:, None] - np.arange(len(points))), 0))
        return np.column_stack([*columns, -np.log1p(np.arange(len(listed)))])

    def scores(self, listed):
        return self.features(listed)[:, :-1] @ self.mu[:-1]

    def chances(self, listed):
        X, strays = self.features(listed), self.habits @ self.STRAYS
        found = []
        for pick in range(len(X)):
            A = X[pick] - np.delete(X, pick, axis=0)
            Z = {level: self.beat(A, level)[0] for level in self.likely_levels()}
            totals = self.habits.sum(axis=1)
            found.append(sum((totals[k] - strays[k]) * Z[k] + strays[k] / len(X) for k in Z))
        return np.array(found) / sum(found)

    def observe(self, listed, picks):
        X = self.features(listed)
        for pick in picks:
            p = 0.98 * self.absorb(X, pick) + 0.02 / len(X)
            self.alarm = max(0, self.alarm - np.log(0.8 * p * len(X) + 0.2))
            if self.alarm > 5:
                vars(self).update(copy.deepcopy(self.prior))
                self.resets += 1
                self.absorb(X, pick)
        self.updates += 1
        self.habits += 0.003 * (self.prior["habits"] - self.habits)
        if self.updates > 50:
            drift = self.drift + 0.007 * max(self.alarm - 1.6, 0)
            self.Sigma += drift * (self.prior["Sigma"] - self.Sigma)
            return
        for _ in range(min(len(self.blocks), 5 if self.updates <= 12 else 2)):
            self.pull(self.turn % len(self.blocks))
            self.turn += 1

    def likely_levels(self):
        return np.flatnonzero(self.habits.sum(axis=1) >= 0.01)

    def beat(self, A, level):
        m = len(A)
        S = A @ self.Sigma @ A.T + self.NOISES[level] ** 2 * (np.eye(m) + 1)
        z, alpha, B, Z = A @ self.mu, np.zeros(m), np.zeros((m, m)), 1.0
        for j, unit in enumerate(np.eye(m)):
            k = unit - B @ S[j]
            u = S[j] @ k
            t = max((z[j] + S[j] @ alpha) / np.sqrt(u), -30)
            lam = ratio(t)
            Z *= ndtr(t)
            alpha += k * lam / np.sqrt(u)
            B += np.outer(k, k) * lam * (lam + t) / u
        return Z, alpha, B

    def absorb(self, X, pick):
        """Match the moments of the mixture over habits. Returns the chance of a meant choice."""
        A, levels = X[pick] - np.delete(X, pick, axis=0), self.likely_levels()
        Z, alphas, Bs = map(np.array, zip(*(self.beat(A, level) for level in levels), strict=True))
        before = self.habits[levels]
        meant = before * (1 - self.STRAYS) * Z[:, None]
        after = meant + before * self.STRAYS / len(X)
        rho = meant.sum(axis=1) / after.sum()
        alpha = rho @ alphas
        B = np.tensordot(rho, Bs, 1) - (alphas.T * rho) @ alphas + np.outer(alpha, alpha)
        V = A @ self.Sigma
        self.mu = self.mu + V.T @ alpha
        Sigma = self.Sigma - V.T @ B @ V
        self.Sigma = (Sigma + Sigma.T) / 2
        self.habits[levels] = after * before.sum() / after.sum()
        return before.sum(axis=1) @ Z / before.sum()

    def pull(self, i):
        block, f, R = self.blocks[i], self.shapes[i], self.R[i]
        b, C = self.mu[block].copy(), self.Sigma[block, block].copy()
        inverse = np.linalg.inv(C)
        L, e = inverse - self.T[i], inverse @ b - self.nu[i]
        J = np.linalg.inv(np.eye(len(b)) + L @ R)
        s, v = self.a * np.array([[0.4], [1.6]]), np.array([[0.6], [0.4]])
        sigma = (np.maximum((f @ J @ L * f).sum(axis=1), 0) + s**-2) ** -0.5
        t = np.maximum(sigma * (f @ J @ e), -30)
        logs = np.log(self.mass * v * sigma / s) + log_ndtr(t) + t * t / 2
        weight, lam = np.exp(logs - logs.max()), ratio(t)
        weight /= weight.sum()
        E = (weight * sigma * (t + lam)).sum(axis=0) @ f
        Q = (f.T * (weight * sigma**2 * (1 + t * (t + lam))).sum(axis=0)) @ f - np.outer(E, E)
        target = J.T @ (R + Q @ J)
        db, dC = 0.7 * (J.T @ (E + R @ e) - b), 0.7 * ((target + target.T) / 2 - C)
        G = inverse @ self.Sigma[block]
        self.mu = self.mu + G.T @ db
        self.Sigma = self.Sigma + G.T @ dC @ G
        precision = np.linalg.inv(C + dC)
        self.T[i], self.nu[i] = precision - L, precision @ (b + db) - e
