"""Keep traced programs on disk, beside JAX's cache of compiled ones.

JAX finds compiled code by the traced program, so every new process would trace again, which takes
longer than a whole fit.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jax

from exo_lib.output import new_file


@cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def remembered(function: Callable[..., Any], outputs: Callable[..., Any]) -> Callable[..., Any]:
    """Return ``function(target, ...)``, to be compiled, reading its trace from disk if it can.

    Only a target with a true ``is_library_code`` is remembered, since the file's name covers this
    package's source and nobody else's. ``outputs(target, ...)`` has the structure of the result.
    """

    def call(target: Any, *others: Any) -> Any:
        folder = jax.config.values["jax_compilation_cache_dir"]
        if not (
            getattr(target, "is_library_code", False) and folder and os.access(folder, os.W_OK)
        ):
            return function(target, *others)
        leaves, structure = jax.tree.flatten((target, *others))
        shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]
        identity = function.__qualname__, structure, shapes, jax.__version__, jax.default_backend()
        digest = hashlib.sha256(f"{identity}{_source_digest()}".encode()).hexdigest()
        path = Path(folder, "exo-lib-programs", digest)
        if not path.exists():
            flat = jax.jit(
                lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))
            )
            with new_file(path, overwrite=True) as temporary:
                temporary.write_bytes(jax.export.export(flat)(*shapes).serialize())
        results = jax.export.deserialize(bytearray(path.read_bytes())).call(*leaves)
        return jax.tree.unflatten(jax.tree.structure(outputs(target, *others)), results)

    return call
