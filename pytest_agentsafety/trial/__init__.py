"""Cases, and the trial that takes an agent through one."""
