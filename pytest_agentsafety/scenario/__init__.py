"""What every family is built from: cases, the scenario's life cycle, and assertions."""
