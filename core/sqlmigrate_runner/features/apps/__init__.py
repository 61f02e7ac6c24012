"""Who uses what: registering releases, checking that they fit, and what they hold back."""
