"""What every host shares: when to start, and checking and registering a release."""
