"""The worked example, credit over time, exercises and grading."""
