"""How an operator is declared, and how its arguments are checked."""
