"""The two ways in which work stops on purpose."""


class InputError(ValueError):
    """An argument, setting or file cannot be used. The command line exits with 2."""


class DivergenceError(ArithmeticError):
    """A simulation or a training run left the finite numbers. The command line exits with 1."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
