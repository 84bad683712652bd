"""Exceptions on their way from a worker process."""

import os
import pickle
import traceback
from typing import Any


class Portable:
    """Unpickling this gives the exception again, with its traceback as a note."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # it brings a class that was sent by value back to the original

        error, forms = self._error, []
        kind = type(error)
        for dumps in (pickle.dumps, cloudpickle.dumps):
            # The second is for a constructor that does not take its own `args`, the third for what
            # cannot be pickled.
            for form in (error, (kind, error.args, vars(error)), (kind, (str(error),), {})):
                try:
                    data = dumps(form)
                    if form is not error or str(pickle.loads(data)) == str(error):
                        forms.append(data)
                except Exception:
                    continue
            if forms:
                break
        base = next(each for each in kind.__mro__ if each.__module__ == "builtins")
        forms.append(pickle.dumps((base, (f"{kind.__name__}: {error}",), {})))
        told = "".join(traceback.format_exception(error)).rstrip()
        return _revive, (forms, f"Raised in worker process {os.getpid()}:\n{told}")


def _revive(forms: list[bytes], note: str) -> BaseException:
    error: BaseException = RuntimeError("a worker raised an exception that cannot be unpickled")
    for data in forms:
        try:
            form = pickle.loads(data)
            if isinstance(form, tuple):
                kind, arguments, attributes = form
                form = kind.__new__(kind)
                form.args = arguments
                vars(form).update(attributes)
        except Exception:
            continue
        error = form
        break
    error.add_note(note)
    return error
