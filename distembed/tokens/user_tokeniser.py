"""A tokeniser that is a user's function, which a model's folder cannot hold."""

import pickle
from typing import Any

from distembed.errors import InputError
from distembed.tokens.items import TokeniserFunction

# What a manifest's options say in the function's place.
A_FUNCTION = "a function"


def require_function(function: TokeniserFunction | None) -> TokeniserFunction:
    """Refuse to split text in another way than the corpus was, which would miss its words."""
    if function is None:
        raise InputError(
            "This model was built with a function as its tokeniser, and cannot split text without "
            "it. In Python, open it with distembed.load(path, tokeniser=function), or give lists "
            "of tokens."
        )
    return function


class PickledFunction:
    """Stands for a function in a model's pickle, and comes out of it as that function.

    cloudpickle takes lambdas and closures too. A function that even it cannot take comes out as
    None, so that the model still serves words and lists of tokens.
    """

    def __init__(self, function: TokeniserFunction | None) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        try:
            content = cloudpickle.dumps(self._function)
        except (pickle.PicklingError, TypeError):
            content = pickle.dumps(None)
        return pickle.loads, (content,)
