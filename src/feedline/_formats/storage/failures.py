"""What the errors of fsspec's libraries mean."""

import errno

PAST_THE_END = 416
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_WRONG_USE = (
    PermissionError,
    ValueError,
    TypeError,
    LookupError,
    NotImplementedError,
    MemoryError,
    ImportError,
)
# By name, since the libraries that define them may not be installed.
_PERMANENT_ERRORS = {
    "NoCredentialsError",
    "PartialCredentialsError",
    "ParamValidationError",
    "ProfileNotFound",
    "BadZipFile",
    "InvalidURL",
    "ClientSSLError",
    "SSLError",
    "TooManyRedirects",
}


def status_of(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, wherever its library keeps that."""
    while error is not None:
        response = getattr(error, "response", None)
        metadata = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        for status in (metadata.get("HTTPStatusCode"), vars(error).get("status"), vars(error).get("code")):
            if isinstance(status, int) and status >= 300:
                return status
        error = error.__cause__
    return None


def is_missing(error: BaseException) -> bool:
    if (status := status_of(error)) is not None:
        return status in (404, 410)
    return isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)


def is_transient(error: BaseException) -> bool:
    if (status := status_of(error)) is not None:
        return status in _TRANSIENT_STATUSES or "RequestTimeout" in str(error.__cause__)
    if _PERMANENT_ERRORS & {kind.__name__ for kind in type(error).__mro__}:
        return False
    return not isinstance(error, _WRONG_USE) and getattr(error, "errno", None) != errno.EINVAL


def pause_asked_for(error: BaseException) -> int:
    """The seconds of a web server's Retry-After."""
    text = (getattr(error, "headers", None) or {}).get("Retry-After", "")
    return int(text[:9]) if text.isdecimal() else 0
