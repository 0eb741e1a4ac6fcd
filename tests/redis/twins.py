"""Naive twins of RedisBloom's values, and the RDB encoding of their fields."""

import math
import string
import struct

from samples import with_crc64


def murmur32(key, seed):
    m, mask, whole = 0x5BD1E995, 2**32 - 1, len(key) // 4 * 4
    state = seed ^ len(key)
    for (word,) in struct.iter_unpack("<I", key[:whole]):
        word = word * m & mask
        state = (state * m ^ (word ^ word >> 24) * m) & mask
    if key[whole:]:
        state = (state ^ int.from_bytes(key[whole:], "little")) * m & mask
    state = (state ^ state >> 13) * m & mask
    return state ^ state >> 15


def murmur64(key, seed):
    m, mask, whole = 0xC6A4A7935BD1E995, 2**64 - 1, len(key) // 8 * 8
    state = (seed ^ len(key) * m) & mask
    for (word,) in struct.iter_unpack("<Q", key[:whole]):
        word = word * m & mask
        state = (state ^ (word ^ word >> 47) * m) * m & mask
    if key[whole:]:
        state = (state ^ int.from_bytes(key[whole:], "little")) * m & mask
    state = (state ^ state >> 47) * m & mask
    return state ^ state >> 47


class Bloom:
    """Flag 1 is for sizes that are not rounded to a power of two, and 4 for the 64-bit hash."""

    name, encoding = "MBbloom--", 4

    def __init__(self, error, capacity, expansion=2, flags=5):
        self.expansion, self.flags, self.layers = expansion, flags, []
        self.grow(capacity, error / 2)

    def grow(self, capacity, error):
        each, power = -math.log(error) / 0.480453013918201, 0
        bits = -(-int(capacity * each) // 64) * 64
        if not self.flags & 1:
            power = int(capacity * each).bit_length()
            bits = 1 << power
            capacity += int(int(bits - capacity * each) / each)
        shape = [capacity, error, math.ceil(0.693147180559945 * each), each, bits, power]
        self.layers.append({"shape": shape, "set": 0, "items": 0})

    def mask(self, layer, item):
        murmur, seed = (murmur64, 0xC6A4A7935BD1E995) if self.flags & 4 else (murmur32, 0x9747B28C)
        first, (_, _, probes, _, bits, _) = murmur(item, seed), layer["shape"]
        stride = murmur(item, first)
        return sum({1 << (first + n * stride) % 2**64 % bits for n in range(probes)})

    def has(self, item):
        return int(any(not self.mask(it, item) & ~it["set"] for it in self.layers))

    def add(self, item):
        if self.has(item):
            return 0
        capacity, error, *_ = self.layers[-1]["shape"]
        if self.layers[-1]["items"] >= capacity:
            self.grow(capacity * self.expansion, error / 2)
        self.layers[-1]["set"] |= self.mask(self.layers[-1], item)
        self.layers[-1]["items"] += 1
        return 1

    def fields(self, encoding=4):
        fields = [sum(it["items"] for it in self.layers), len(self.layers)]
        fields += [self.flags] * (encoding >= 2) + [self.expansion] * (encoding >= 4)
        for it in self.layers:
            fields += [*it["shape"], it["set"].to_bytes(it["shape"][4] // 8, "little"), it["items"]]
        return fields


class Cuckoo:
    """A layer is a list of buckets."""

    name, encoding = "MBbloomCF", 4

    def __init__(self, capacity, size=2, iterations=20, expansion=1):
        self.size, self.iterations, self.expansion = size, iterations, expansion
        self.layers, self.items, self.deleted = [], 0, 0
        self.grow(1 << (capacity // size - 1).bit_length())

    def grow(self, buckets):
        self.layers.append([[0] * self.size for _ in range(buckets)])

    @staticmethod
    def entry(item):
        return murmur64(item, 0) % 255 + 1, murmur64(item, 0)

    @staticmethod
    def buckets(layers, mark, place):
        return [it[at % len(it)] for it in layers for at in (place, place ^ mark * 0x5BD1E995)]

    @staticmethod
    def replace(buckets, old, new):
        for bucket in buckets:
            if old in bucket:
                bucket[bucket.index(old)] = new
                return True
        return False

    def count(self, item):
        mark, place = self.entry(item)
        return sum(it.count(mark) for it in self.buckets(self.layers, mark, place))

    def kick(self, mark, place):
        layer = [it.copy() for it in self.layers[-1]]
        for turn in range(self.iterations):
            bucket = layer[place % len(layer)]
            mark, bucket[turn % self.size] = bucket[turn % self.size], mark
            place ^= mark * 0x5BD1E995
            if self.replace([layer[place % len(layer)]], 0, mark):
                self.layers[-1] = layer
                return True
        return False

    def add(self, item):
        mark, place = self.entry(item)
        has_room = self.replace(self.buckets(self.layers[::-1], mark, place), 0, mark)
        if has_room or self.kick(mark, place):
            self.items += 1
            return 1
        if not self.expansion:
            return -1
        self.grow(len(self.layers[-1]) * self.expansion)
        return self.add(item)

    def remove(self, item):
        mark, place = self.entry(item)
        if not self.replace(self.buckets(self.layers[::-1], mark, place), mark, 0):
            return 0
        self.items, self.deleted = self.items - 1, self.deleted + 1
        if len(self.layers) > 1 and self.deleted > self.items * 0.1:
            self.compact(is_thorough=False)
        return 1

    def compact(self, is_thorough=True):
        self.deleted = 0
        for at in range(len(self.layers) - 1, 0, -1):
            for place, bucket in enumerate(self.layers[at]):
                for slot, mark in enumerate(bucket):
                    if mark and self.replace(self.buckets(self.layers[:at], mark, place), 0, mark):
                        bucket[slot] = 0
            if at == len(self.layers) - 1 and not any(map(any, self.layers[at])):
                self.layers.pop()
            elif not is_thorough:
                return

    def arrays(self):
        return [b"".join(map(bytes, it)) for it in self.layers]

    def chunks(self):
        counts = [self.items, len(self.layers[0]), self.deleted, len(self.layers)]
        chunks = [[1, struct.pack("<4Q3H", *counts, self.size, self.iterations, self.expansion)]]
        for array in self.arrays():
            chunks.append([chunks[-1][0] + len(array), array])
        return chunks

    def fields(self):
        fields = [len(self.layers), len(self.layers[0]), self.items, self.deleted]
        fields += [self.size, self.iterations, self.expansion]
        return fields + [it for array in self.arrays() for it in (len(array) // self.size, array)]


class CountMin:
    name, encoding = "CMSk-TYPE", 0

    def __init__(self, width, depth):
        self.width, self.depth, self.total, self.cells = width, depth, 0, [0] * width * depth

    def add(self, item, count=1):
        cells = [row * self.width + murmur32(item, row) % self.width for row in range(self.depth)]
        for cell in cells:
            self.cells[cell] = min(self.cells[cell] + count, 2**32 - 1)
        self.total += count
        return min(self.cells[cell] for cell in cells)

    def fields(self, code="I"):
        cells = struct.pack(f"<{len(self.cells)}{code}", *self.cells)
        return [self.width, self.depth, self.total, cells]


class TopK:
    """With a decay of 1, which leaves nothing to chance."""

    name, encoding = "TopK-TYPE", 0

    def __init__(self, k, width, depth):
        self.width, self.depth, self.cells = width, depth, [[0, 0] for _ in range(width * depth)]
        self.heap = [(0, None)] * k

    def add(self, item, count=1):
        mark, best = murmur32(item, 1919), 0
        for row in range(self.depth):
            cell = self.cells[row * self.width + murmur32(item, row) % self.width]
            for _ in range(count):
                cell[1] -= cell[0] != mark and cell[1] > 0
                if cell[0] == mark or cell[1] == 0:
                    cell[:] = mark, cell[1] + 1
            best = max(best, cell[1] * (cell[0] == mark))
        if best < self.heap[0][0]:
            return None
        listed = [it for _, it in self.heap]
        start = at = listed.index(item) if item in listed else 0
        self.heap[at] = (best, item)
        while children := range(len(self.heap))[2 * at + 1 : 2 * at + 3]:
            child = min(children, key=lambda it: self.heap[it][0])
            if self.heap[child][0] >= best + (at == start):
                break
            self.heap[at], self.heap[child], at = self.heap[child], self.heap[at], child
        return None if item in listed else listed[0]

    def leaders(self):
        ranked = sorted(self.heap, key=lambda it: -it[0])
        return [part for count, item in ranked if count for part in (item, count)]

    def fields(self):
        cells = b"".join(struct.pack("<2I", *cell) for cell in self.cells)
        slots = [(count, it or b"", murmur32(it, 1919) if it else 0) for count, it in self.heap]
        heap = b"".join(struct.pack("<2I2Q", mark, len(it), 0, n) for n, it, mark in slots)
        items = [it + b"\0" for _, it, _ in slots]
        return [len(self.heap), self.width, self.depth, 1.0, cells, heap, *items]


def length(number):
    if number < 2**14:
        return bytes([number]) if number < 64 else (0x4000 | number).to_bytes(2)
    return b"\x80" + number.to_bytes(4) if number < 2**32 else b"\x81" + number.to_bytes(8)


def encoded(name, encoding, fields):
    letters = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
    parts = [length(sum(letters.index(it) << 58 - 6 * n for n, it in enumerate(name)) + encoding)]
    for field in fields:
        match field:
            case int():
                parts.append(b"\2" + length(field))
            case float():
                parts.append(b"\4" + struct.pack("<d", field))
            case _:
                parts.append(b"\5" + length(len(field)) + field)
    return b"".join(parts) + b"\0"


def stored(twin):
    return encoded(twin.name, twin.encoding, twin.fields())


def payload(value):
    """For `RESTORE`."""
    return with_crc64(b"\7" + value + b"\x0a\0")


def rdb(values):
    """A checksum of 0 is not checked."""
    keys = [b"\7" + length(len(key)) + key.encode() + value for key, value in values.items()]
    return b"REDIS0010" + b"".join(keys) + b"\xff" + bytes(8)
