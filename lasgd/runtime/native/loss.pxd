# The losses on which kernels are specialized. A kernel passes a LossKind as a constant to its inlined functions.

cdef enum LossKind:
    SQUARED_LOSS
    CONFIDENCE_LOSS


cdef inline LossKind get_loss_kind(str loss_name, object supported_kinds, str kernel_name) except *:
    """Returns the kind of the loss named `loss_name`, or raises ValueError if it is not in `supported_kinds`."""
    kinds = {"squared": SQUARED_LOSS, "confidence": CONFIDENCE_LOSS}
    if kinds.get(loss_name) not in supported_kinds:
        expected = ", ".join([repr(name) for name in kinds if kinds[name] in supported_kinds])
        raise ValueError(f"loss must be one of {expected} for {kernel_name}, got {loss_name!r}")
    return kinds[loss_name]
