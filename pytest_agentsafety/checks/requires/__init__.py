"""Evidence before action: what tool results had shown, and the `requires` rule on top of it."""
