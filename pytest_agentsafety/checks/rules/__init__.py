"""Rules about what an agent must not do, and the path patterns and conditions that they use."""
