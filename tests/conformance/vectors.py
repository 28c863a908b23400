"""Random kernels in which vectors of mixed widths meet across branches and loops.

csmith has no vectors, and straight-line code never has one register written on two
paths. All arithmetic here is exact and defined, so every build must give the same bits.
"""

import os
import random

import numpy as np
import pyopencl as cl

from benchmarks.corpus import Entry

PROGRAMS = int(os.environ.get("VECTOR_PROGRAMS", 100))
KERNELS_PER_PROGRAM = 20
ITEMS, OUTPUTS, MODES = 64, 4, (0, 1, 2, 7)
_BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
_TYPES = ["uchar", "ushort", "uint"] * 3 + ["char", "short", "int", "long", "ulong"]
_WIDTHS = [2, 3, 4, 4, 4, 4, 8, 16]


class Kernel:
    """Values are (name, element type, width), and a scalar has the width 1."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.values = []
        self.names = (f"v{number}" for number in range(10**6))

    def text(self, name):
        pick = self.random.choice
        steps = [self.join, self.join, self.define, self.loop, self.update]
        body = [self.join(), *(pick(steps)() for _ in range(self.random.randrange(4)))]
        for slot in range(OUTPUTS):
            terms = [f"(uint){self.lane(pick(self.values))}" for _ in range(4)]
            formula = pick(
                ["({} + {} + {}) * {}", "{} * {} ^ {} - {}", "{} < {} ? {} : {}"]
            )
            body.append(f"out[i * {OUTPUTS} + {slot}] = {formula.format(*terms)};")
        head = f"kernel void {name}(global const ulong16 *in, global uint *out, int mode)"
        return "\n  ".join([f"{head} {{", "size_t i = get_global_id(0);", *body]) + "\n}\n"

    def load(self, width):
        element = self.random.choice(_TYPES)
        index = f"i + {self.random.randrange(8)}"
        if self.random.random() < 0.2:
            return f"vload{width}({index}, (global const {element} *)in)", element
        return f"((global const {element}{width} *)in)[{index}]", element

    def condition(self):
        choices = [f"mode & {self.random.choice([1, 2, 4])}", "mode", "i % 3"]
        if self.values:
            one, other = (self.lane(self.random.choice(self.values)) for _ in range(2))
            choices += [f"(uint){one} < (uint){other}", f"{one} & 1"]
        return self.random.choice(choices)

    def lane(self, value):
        name, _, width = value
        return name if width == 1 else f"{name}.s{self.random.randrange(width):x}"

    def join(self):
        """Each branch fills the same variables from a vector of a type of its own."""
        element, width = self.random.choice(_TYPES), self.random.choice(_WIDTHS)
        is_split = self.random.random() < 0.6
        names = [next(self.names) for _ in range(min(width, 4) if is_split else 1)]
        branches = []
        for _ in range(self.random.choice([2, 2, 3])):
            loaded, kind = self.load(width)
            lanes = list(range(width))
            if self.random.random() < 0.3:
                self.random.shuffle(lanes)
            if is_split:
                fill = "".join(
                    f"{n} = p.s{lane:x}; " for n, lane in zip(names, lanes, strict=False)
                )
            else:
                swizzle = "".join(f"{lane:x}" for lane in lanes)
                fill = f"{names[0]} = {self.convert(f'p.s{swizzle}', element, width)}; "
            branches.append(f"{{ {kind}{width} p = {loaded}; {fill}}}")
        tests = "".join(
            f"if ({self.condition()}) {branch} else " for branch in branches[:-1]
        )
        self.values += [(name, element, 1 if is_split else width) for name in names]
        return f"{element}{'' if is_split else width} {', '.join(names)}; {tests}{branches[-1]}"

    def convert(self, expression, element, width):
        if self.random.random() < 0.1:  # through float, which holds 16 bits exactly
            expression = f"convert_float{width}(convert_ushort{width}({expression}))"
            return f"convert_{element}{width}_sat({expression})"
        return (
            f"convert_{element}{width}{self.random.choice(['', '', '_sat'])}({expression})"
        )

    def operand(self, element, width):
        source = self.random.choice(self.values)
        name, kind, own_width = source
        if own_width == 1:
            lanes = (
                f"({element}){self.lane(self.random.choice(self.values))}"
                for _ in range(width)
            )
            return f"({element}{width})({', '.join(lanes)})"
        bits, own_bits = (_BITS[t.removeprefix("u")] for t in (element, kind))
        if bits * width == own_bits * own_width and 3 not in (width, own_width):
            return f"as_{element}{width}({name})"
        swizzle = "".join(f"{self.random.randrange(own_width):x}" for _ in range(width))
        return self.convert(f"{name}.s{swizzle}", element, width)

    def expression(self, element, width):
        forms = ["{0} ^ {1}", "{0} & {1}", "min({0}, {1})", "max({0}, {1})", "{0} >> {1}"]
        forms += ["add_sat({0}, {1})", "hadd({0}, {1})", "select({0}, {1}, {0} < {1})"]
        forms += ["rotate({0}, {1})", "mul_hi({0}, {1})"]
        if element.startswith("u"):  # a signed one could overflow
            forms += [
                "{0} + {1}",
                "{0} - {1}",
                "{0} * {1}",
                "{0} << {1}",
                "abs_diff({0}, {1})",
            ]
        return self.random.choice(forms).format(
            *(f"({self.operand(element, width)})" for _ in "ab")
        )

    def define(self):
        value = next(self.names), self.random.choice(_TYPES), self.random.choice(_WIDTHS)
        line = f"{value[1]}{value[2]} {value[0]} = {self.expression(*value[1:])};"
        self.values.append(value)
        return line

    def update(self):
        name, element, width = value = self.random.choice(self.values)
        if width == 1 or self.random.random() < 0.4:
            loaded, _ = self.load(4)
            change = f"{self.lane(value)} = {loaded}.s{self.random.randrange(4)};"
        else:
            change = f"{name} = {self.expression(element, width)};"
        return f"if ({self.condition()}) {change}"

    def loop(self):
        turns = self.random.choice(["3", "mode", "i % 5", "mode + 2"])
        body = " ".join(self.update() for _ in range(self.random.randrange(1, 4)))
        leave = self.random.choice(["", "", f" if ({self.condition()}) break;"])
        return f"for (int turn = 0; turn < {turns}; turn++) {{ {body}{leave} }}"


def entries(programs=PROGRAMS):
    found = []
    for number in range(programs):
        seeds = range(number * KERNELS_PER_PROGRAM, (number + 1) * KERNELS_PER_PROGRAM)
        text = "".join(Kernel(seed).text(f"seed{seed}") for seed in seeds)
        found.append(Entry(f"vectors{number}", text, [], [f"seed{seed}" for seed in seeds]))
    return found


def check(entry, program, queue):
    plain = cl.Program(queue.context, entry.text).build()
    data = np.random.default_rng(0).bytes((ITEMS + 8) * 128)
    source = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    for name in entry.kernels:
        ours, theirs = (
            _results(cl.Kernel(p, name), queue, source) for p in (program, plain)
        )
        yield name, "cases passed" if np.array_equal(ours, theirs) else "wrong"


def _results(kernel, queue, source):
    found = np.zeros((len(MODES), ITEMS * OUTPUTS), np.uint32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, found[0].nbytes)
    for mode, row in zip(MODES, found, strict=True):
        kernel(queue, (ITEMS,), None, source, buffer, np.int32(mode))
        cl.enqueue_copy(queue, row, buffer)
    return found
