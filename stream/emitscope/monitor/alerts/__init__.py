"""Alert rules, and what an alert sets off."""
