"""The two axes of a ratings matrix."""

USER_AXIS, ITEM_AXIS = AXES = 0, 1
AXIS_NAMES = ("user", "item")
