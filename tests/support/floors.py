"""How far a seeded test's figure may fall short of its target."""


def floor(target, trials):
    """One standard error below a proportion."""
    return target - (target * (1 - target) / trials) ** 0.5
