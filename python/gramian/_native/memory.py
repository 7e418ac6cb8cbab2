"""Raises MemoryError for an allocation that would get the process killed."""

from .platform import get_memory_limit

# Smaller requests skip the check, which reads several files.
_MIN_CHECKED_BYTES = 1 << 27


def _format_size(byte_count: float) -> str:
    return f"{byte_count / 1e12:,.1f} TB" if byte_count >= 1e12 else f"{byte_count / 1e9:,.1f} GB"


def require_memory(byte_count: int, description: str) -> None:
    """Raise MemoryError, naming `description`, if `byte_count` exceeds the memory limit."""
    if byte_count > _MIN_CHECKED_BYTES and byte_count > (limit := get_memory_limit()):
        raise MemoryError(
            f"{description} needs {_format_size(byte_count)}, "
            f"and memory is limited to {_format_size(limit)}"
        )


def require_square(order: int, description: str, copies: int = 1) -> None:
    """Raise MemoryError if `copies` float64 matrices of shape (order, order) exceed the limit."""
    matrix_bytes = 8 * order * order
    if matrix_bytes * copies > _MIN_CHECKED_BYTES:
        require_memory(matrix_bytes, f"the {order} x {order} {description}")
        require_memory(matrix_bytes * copies, f"working on the {order} x {order} {description}")
