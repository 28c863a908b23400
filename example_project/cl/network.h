// Up to three steps of a bitonic network, on eight elements in a work-item's registers.
//
// While runs of `run` elements are merged, a step compares pairs that lie within blocks
// of 2 * `reach`. Every comparison moves the smaller element down, so the positions from
// n up act as if they held the largest value, and are never touched.
#pragma once

#define HELD 8
#define FOR_EACH(k) _Pragma("unroll") for (uint k = 0; k < HELD; k++)

typedef struct {
    T value[HELD];
    uint at[HELD];
    uint stride;
} Hand;

// NaN sorts last, as in NumPy. & and | spare a CPU the branches of && and ||.
static bool comes_before(T a, T b) { return (a < b) | ((b != b) & (a == a)); }

// A merge's first step pairs each element with its mirror image.
static void deal(Hand *hand, uint item, uint run, uint reach) {
    uint stride = hand->stride = max(2 * reach / HELD, 1u);
    uint offset = item & (stride - 1), first = HELD * (item - offset) + offset;
    uint mirror = reach == run ? stride - 1 : 0;
    FOR_EACH(k) hand->at[k] = (first + k * stride) ^ (k < HELD / 2 ? 0 : mirror);
}

static void order(Hand *hand, uint low, uint high, uint n) {
    T a = hand->value[low], b = hand->value[high];
    bool swap = (hand->at[high] < n) & comes_before(b, a);
    hand->value[low] = swap ? b : a;
    hand->value[high] = swap ? a : b;
}

static void take_steps(Hand *hand, uint run, uint reach, uint n) {
#pragma unroll
    for (uint apart = HELD / 2; apart; apart /= 2) {
        if (apart * hand->stride == run) {
            FOR_EACH(k) if (!(k & apart)) order(hand, k, k ^ (2 * apart - 1), n);
        } else if (apart * hand->stride <= reach) {
            FOR_EACH(k) if (!(k & apart)) order(hand, k, k ^ apart, n);
        }
    }
}
