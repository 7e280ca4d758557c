"""From stored trials to one verdict. Everything here is a pure function."""
