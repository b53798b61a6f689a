/* The table has single-precision values: the mote's own by action, then for each neighbour those
 * of the pair, by the mote's action and the neighbour's. */

/* The caller keeps one, initialised to zeros. The mote broadcasts `belief` to its neighbours. */
typedef struct {
    float belief[MOTEHELM_ACTION_COUNT];
#if MOTEHELM_NEIGHBOUR_COUNT
    float incoming[MOTEHELM_NEIGHBOUR_COUNT][MOTEHELM_ACTION_COUNT];
    float outgoing[MOTEHELM_NEIGHBOUR_COUNT][MOTEHELM_ACTION_COUNT];
#endif
} motehelm_memory;

static inline float motehelm_read_value(uint32_t index)
{
    union { uint32_t bits; float value; } entry;
    entry.bits = motehelm_read_integer(4 * index, 4);
    return entry.value;
}

/* Move `payoffs` towards the message over one edge, given the belief at its other end and the
 * message in the opposite direction. `first` is the index of the pair's first value. */
static inline void motehelm_update_payoffs(
    float *payoffs, const float *belief, const float *opposite, uint32_t first, int is_incoming)
{
    float targets[MOTEHELM_ACTION_COUNT], mean = 0;
    for (uint32_t a = 0; a < MOTEHELM_ACTION_COUNT; a++) {
        for (uint32_t b = 0; b < MOTEHELM_ACTION_COUNT; b++) {
            uint32_t pair = is_incoming ? a * MOTEHELM_ACTION_COUNT + b : b * MOTEHELM_ACTION_COUNT + a;
            float value = motehelm_read_value(first + pair) + (belief[b] - opposite[b]);
            if (b == 0 || value > targets[a])
                targets[a] = value;
        }
        mean += targets[a] / MOTEHELM_ACTION_COUNT;
    }
    for (int a = 0; a < MOTEHELM_ACTION_COUNT; a++)
        payoffs[a] += (1 - MOTEHELM_DAMPING) * (targets[a] - mean - payoffs[a]);
}

/* Run one iteration of max-plus. `neighbour_beliefs` has the last belief from each mote in
 * MOTEHELM_NEIGHBOUR_IDS, or a null pointer if there is none. */
static inline void motehelm_update_belief(motehelm_memory *memory, const float *const *neighbour_beliefs)
{
    float belief[MOTEHELM_ACTION_COUNT];
    for (uint32_t a = 0; a < MOTEHELM_ACTION_COUNT; a++)
        belief[a] = motehelm_read_value(a);
#if MOTEHELM_NEIGHBOUR_COUNT
    for (uint32_t neighbour = 0; neighbour < MOTEHELM_NEIGHBOUR_COUNT; neighbour++) {
        float *incoming = memory->incoming[neighbour], *outgoing = memory->outgoing[neighbour];
        float old_incoming[MOTEHELM_ACTION_COUNT];
        uint32_t first = MOTEHELM_ACTION_COUNT * (1 + neighbour * MOTEHELM_ACTION_COUNT);
        if (!neighbour_beliefs[neighbour])
            continue;
        for (int a = 0; a < MOTEHELM_ACTION_COUNT; a++)
            old_incoming[a] = incoming[a];
        motehelm_update_payoffs(incoming, neighbour_beliefs[neighbour], outgoing, first, 1);
        motehelm_update_payoffs(outgoing, memory->belief, old_incoming, first, 0);
        for (int a = 0; a < MOTEHELM_ACTION_COUNT; a++)
            belief[a] += incoming[a];
    }
#else
    (void)neighbour_beliefs;
#endif
    for (int a = 0; a < MOTEHELM_ACTION_COUNT; a++)
        memory->belief[a] = belief[a];
}

/* Return the action with the highest belief. Of equally good actions, it is the lowest. */
static inline uint8_t motehelm_select_action(const motehelm_memory *memory)
{
    int best_action = 0;
    for (int action = 1; action < MOTEHELM_ACTION_COUNT; action++)
        if (memory->belief[action] > memory->belief[best_action])
            best_action = action;
    return (uint8_t)best_action;
}
