# A capsule that holds the update function, for `Work`.
kernel: object
