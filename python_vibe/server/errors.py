"""Errors in the shape that OpenAI's clients read."""

from python_vibe.engines.endpoint import Rejected, ServerError
from python_vibe.errors import UserError
from python_vibe.formats.context import ContextError


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.body = {"error": {"message": message, "type": kind, "param": None, "code": code}}


def invalid(message: str) -> ApiError:
    return ApiError(400, "invalid_request", message)


def from_engine(error: UserError) -> ApiError:
    if isinstance(error, ContextError):
        return ApiError(400, "context_length_exceeded", str(error))
    if isinstance(error, ServerError) and not (isinstance(error, Rejected) and error.code == 400):
        return ApiError(502, "engine_failed", str(error))
    return invalid(str(error))
