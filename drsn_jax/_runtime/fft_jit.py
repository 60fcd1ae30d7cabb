"""Compiling programs that may hold Fourier transforms."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from drsn_jax._runtime.chunking import is_eager_on_cpu

Function = Callable[..., Any]


def jit_with_ffts(**options: Any) -> Callable[[Function], Function]:
    """`jax.jit`. On a CPU, JAX 0.11 lets each transform wait for good for the threads that the others hold."""

    def decorate(function: Function) -> Function:
        plain = jax.jit(function, **options)
        if not jax.__version__.startswith("0.11."):
            return plain
        unthreaded = jax.jit(function, compiler_options={"xla_cpu_multi_thread_eigen": False}, **options)

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:  # Only the outermost program may have options.
            return (unthreaded if is_eager_on_cpu(arguments, keywords) else plain)(*arguments, **keywords)

        return call

    return decorate
