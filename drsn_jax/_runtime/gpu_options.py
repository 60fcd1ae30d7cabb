"""Choices for XLA's GPU compiler. They were made on an H200, and their gains were not recorded one by one."""

# Tuning hundreds of small kernels is slow, and its choices, and so the rounding, differ from run to run.
WITHOUT_TUNING = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}

FOR_TRAINING = {
    **WITHOUT_TUNING,
    # This would hand cuBLAS slices of the flat weights in place, which are not aligned as it needs.
    "xla_gpu_enable_dynamic_slice_fusion": False,
    # Kernels that do not depend on each other, such as those of the weights' gradients, run side by side.
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
}

_SMALL_KERNEL = 3 * 16 * 16  # The paper's largest.


def prefers_plain_sum(weights: int) -> bool:
    """On a GPU a small matrix product is faster as a plain sum, which joins its neighbours in one kernel."""
    import jax

    return jax.default_backend() == "gpu" and weights <= _SMALL_KERNEL
