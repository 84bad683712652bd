"""Python's `if`, `and`, `or` and `not` on nodes: functions are rewritten so that both sides get traced."""
