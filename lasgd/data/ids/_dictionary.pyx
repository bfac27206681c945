"""Assigns consecutive codes to byte strings in order of first occurrence.

With millions of ids each lookup is a cache miss, so the lookups of a batch are prefetched together.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from lasgd.runtime.native.random cimport draw_uint64
from lasgd.runtime.native.intrinsics cimport prefetch

import numpy as np

from lasgd.runtime.limits import MAX_IDS

cdef enum:
    BATCH_SIZE = 64
    # Entries of up to this many bytes are hashed and compared as two words, with no branch on their length.
    KEY_BYTES = 16

cdef uint8_t[2 * KEY_BYTES] BYTE_MASKS
memset(BYTE_MASKS, 0xFF, KEY_BYTES)


cdef struct Slot:
    uint32_t hash  # The high bits are the index of the home slot. It is 0 in an empty slot.
    int32_t code
    int64_t location  # `offsets[code] << 8 | min(length, 255)`, so that a lookup need not load the offsets.


cdef struct Key:
    uint64_t low
    uint64_t high
    uint32_t hash


_SLOT_DTYPE = np.dtype("u4,i4,i8")


@cython.final
cdef class Dictionary:
    """A hash table with linear probing. It is at most half full, and has overflow slots instead of wrapping around."""

    cdef Slot[::1] slots
    cdef int64_t[::1] offsets
    cdef uint8_t[::1] text
    cdef int shift
    cdef Py_ssize_t capacity
    cdef readonly Py_ssize_t count

    def __init__(self) -> None:
        self.slots, self.shift = np.zeros(1, _SLOT_DTYPE), 22
        self.offsets, self.text = np.zeros(1, np.int64), np.empty(1, np.uint8)

    def get_buffers(self) -> tuple:
        """Returns the `count + 1` offsets of the distinct entries, and the bytes that they index."""
        return self.offsets.base[: self.count + 1], self.text.base[: self.offsets[self.count]]

    def encode_entries(
        self, const uint8_t[::1] text, const int64_t[::1] starts, const int64_t[::1] ends, int32_t[::1] codes
    ) -> None:
        """Writes the code of each entry `text[start:end]` to `codes`, inserting new ones. The ranges are sorted."""
        cdef const uint8_t* text_start = &text[0] if text.shape[0] else <const uint8_t*>b""
        cdef Py_ssize_t start = 0, end, byte_count
        with nogil:
            while start < codes.shape[0]:
                end = min(start + BATCH_SIZE, codes.shape[0])
                byte_count = self.offsets[self.count] + ends[end - 1] - starts[start] + KEY_BYTES
                if self.count + BATCH_SIZE > self.capacity or byte_count > self.text.shape[0]:
                    with gil:
                        self.reserve_capacity(self.count + BATCH_SIZE, byte_count)
                self.encode_batch(text_start, text.shape[0], &starts[start], &ends[start], &codes[start], end - start)
                start = end

    cdef void encode_batch(
        self,
        const uint8_t* text,
        Py_ssize_t size,
        const int64_t* starts,
        const int64_t* ends,
        int32_t* codes,
        Py_ssize_t entry_count,
    ) noexcept nogil:
        cdef Key keys[BATCH_SIZE]
        cdef Slot* slot
        cdef Py_ssize_t entry
        for entry in range(entry_count):
            keys[entry] = create_key(text + starts[entry], ends[entry] - starts[entry], size - starts[entry])
            prefetch(self.get_home_slot(keys[entry].hash))
        for entry in range(entry_count):
            slot = self.get_home_slot(keys[entry].hash)
            slot += slot.hash != keys[entry].hash
            prefetch(&self.text[0] + (slot.location >> 8))
        for entry in range(entry_count):
            codes[entry] = self.find_or_insert(text + starts[entry], ends[entry] - starts[entry], &keys[entry])

    cdef inline Slot* get_home_slot(self, uint32_t hash) noexcept nogil:
        return &self.slots[<uint64_t>hash >> self.shift]

    cdef inline int32_t find_or_insert(self, const uint8_t* entry, Py_ssize_t length, const Key* key) noexcept nogil:
        cdef Slot* slot = self.get_home_slot(key.hash)
        # One collision is frequent, and this skips it without a branch.
        slot += (slot.hash != key.hash) & (slot.hash != 0)
        while slot.hash:
            if slot.hash == key.hash and self.has_entry(slot, entry, length, key):
                return slot.code
            slot += 1
        cdef int64_t start = self.offsets[self.count]
        slot[0] = Slot(key.hash, self.count, start << 8 | min(length, 255))
        memcpy(&self.text[0] + start, entry, length)
        self.count += 1
        self.offsets[self.count] = start + length
        return slot.code

    cdef inline bint has_entry(
        self, const Slot* slot, const uint8_t* entry, Py_ssize_t length, const Key* key
    ) noexcept nogil:
        cdef int64_t start = slot.location >> 8
        cdef const uint8_t* stored = &self.text[0] + start
        if slot.location & 255 != min(length, 255):
            return False
        if length <= KEY_BYTES:
            return (load_word(stored, length, 0) ^ key.low | load_word(stored, length, 8) ^ key.high) == 0
        return (length < 255 or self.offsets[slot.code + 1] - start == length) and memcmp(stored, entry, length) == 0

    cdef reserve_capacity(self, Py_ssize_t entry_count, Py_ssize_t byte_count):
        if entry_count > MAX_IDS:
            raise ValueError(f"the number of ids on one side exceeds the limit of about {MAX_IDS:,}")
        if byte_count > self.text.shape[0]:
            self.text = grow_array(self.text.base, self.offsets[self.count], 4 * byte_count)
        if entry_count <= self.capacity:
            return
        # A sparse table has fewer collisions, which is worth its memory while it is small.
        cdef int shift = max(self.shift - (2 if entry_count < 1 << 18 else 1), 0)
        self.capacity = min((1LL << (32 - shift)) // (4 if entry_count < 1 << 16 else 2), MAX_IDS)
        self.offsets = grow_array(self.offsets.base, self.count + 1, self.capacity + 1)
        cdef const Slot[::1] old_slots = self.slots
        cdef Py_ssize_t index
        cdef Slot* slot
        # Unused overflow slots are never written, so they take no physical memory.
        self.slots, self.shift = np.zeros((3LL << (32 - shift)) // 2 + 2, _SLOT_DTYPE), shift
        with nogil:
            for index in range(old_slots.shape[0]):
                if old_slots[index].hash:
                    slot = self.get_home_slot(old_slots[index].hash)
                    while slot.hash:
                        slot += 1
                    slot[0] = old_slots[index]


cdef grow_array(array, Py_ssize_t used_count, Py_ssize_t size):
    larger = np.empty(size, array.dtype)
    larger[:used_count] = array[:used_count]
    return larger


cdef inline uint64_t load_word(const uint8_t* entry, Py_ssize_t length, Py_ssize_t offset) noexcept nogil:
    """Reads the eight bytes at `offset`, and clears those beyond `length`, which is at most `KEY_BYTES`."""
    cdef uint64_t word, mask
    memcpy(&word, entry + offset, 8)
    memcpy(&mask, BYTE_MASKS + KEY_BYTES - length + offset, 8)
    return word & mask


cdef inline Key create_key(const uint8_t* entry, Py_ssize_t length, Py_ssize_t readable_count) noexcept nogil:
    """Returns the hash of an entry, and its last `KEY_BYTES` bytes or all of them."""
    cdef uint8_t buffer[KEY_BYTES]
    cdef uint64_t state = length, low, high
    cdef Py_ssize_t offset
    if length > KEY_BYTES:
        for offset in range(0, length - KEY_BYTES, 8):
            state = draw_uint64(state, load_word(entry + offset, 8, 0))
        entry, length = entry + length - KEY_BYTES, KEY_BYTES
    elif readable_count < KEY_BYTES:
        memset(buffer, 0, KEY_BYTES)
        entry = <uint8_t*>memcpy(buffer, entry, length)
    low, high = load_word(entry, length, 0), load_word(entry, length, 8)
    return Key(low, high, <uint32_t>draw_uint64(draw_uint64(state, low), high) | 1)
