"""How each kind of program is launched in a sandbox, and how its reply is read."""
