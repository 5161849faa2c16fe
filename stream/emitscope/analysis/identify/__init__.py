"""Names emissions."""
