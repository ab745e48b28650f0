"""The self-taught transformer: the FRT's model and loop, learned from questions, answers and numbers of steps."""
