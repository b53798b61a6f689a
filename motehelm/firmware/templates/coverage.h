/* A set of cells is a bit mask, like a state. The table has the cells that each action lights, for
 * the mote and then each neighbour. The ranks of the action values follow: by action and by the
 * number of bright cells, one for another action and one for the last action. */
#define MOTEHELM_RANK_OFFSET (4ul * MOTEHELM_ACTION_COUNT * (MOTEHELM_NEIGHBOUR_COUNT + 1))
#define MOTEHELM_UNKNOWN_ACTION (-1)

/* The caller keeps one, initialised to zeros. */
typedef struct {
    uint32_t unexplained_cells;
#if MOTEHELM_IS_ROBUST && MOTEHELM_NEIGHBOUR_COUNT
    uint32_t contradicted_cells[MOTEHELM_NEIGHBOUR_COUNT][MOTEHELM_ACTION_COUNT];
#endif
} motehelm_memory;

/* `source` is 0 for the mote itself, and otherwise a neighbour's index plus 1. */
static inline uint32_t motehelm_get_lit_cells(int source, int action)
{
    return motehelm_read_integer(4 * ((uint32_t)source * MOTEHELM_ACTION_COUNT + (uint32_t)action), 4);
}

/* Return the cells that would be bright without this mote, which sensed `state` under `action`.
 * `neighbour_actions` has the action that each mote in MOTEHELM_NEIGHBOUR_IDS reported, or
 * MOTEHELM_UNKNOWN_ACTION. */
static inline uint32_t motehelm_estimate_external_cells(
    motehelm_memory *memory, uint32_t state, uint8_t action, const int *neighbour_actions)
{
    uint32_t explained = 0;
    uint32_t occluded = action < MOTEHELM_ACTION_COUNT ? motehelm_get_lit_cells(0, action) : 0;
#if MOTEHELM_IS_ROBUST
    occluded &= state;
#endif
    for (int neighbour = 0; neighbour < MOTEHELM_NEIGHBOUR_COUNT; neighbour++) {
        int reported = neighbour_actions[neighbour];
        if (reported < 0 || reported >= MOTEHELM_ACTION_COUNT)
            continue;
        uint32_t cells = motehelm_get_lit_cells(neighbour + 1, reported);
#if MOTEHELM_IS_ROBUST && MOTEHELM_NEIGHBOUR_COUNT
        uint32_t *contradicted = &memory->contradicted_cells[neighbour][reported];
        *contradicted = (cells & ~state) | (*contradicted & occluded);
        cells &= ~*contradicted;
#endif
        if (!(cells & ~state))
            explained |= cells;
    }
    memory->unexplained_cells =
        ((memory->unexplained_cells & occluded) | (state & ~occluded)) & ~explained;
    return memory->unexplained_cells | explained;
}

/* Return the greedy action. With MOTEHELM_UNKNOWN_ACTION as `last_action`, it is the action with
 * which learning ended. Neighbours that reselect at the same time can oscillate, so call this with
 * the probability MOTEHELM_RECONSIDER_PROBABILITY, and otherwise repeat the last action. */
static inline uint8_t motehelm_select_action(uint32_t external_cells, int last_action)
{
    uint32_t best_rank = 0;
    int best_action = 0;
    if (last_action < 0 || last_action >= MOTEHELM_ACTION_COUNT)
        return MOTEHELM_DEFAULT_ACTION;
    for (int action = 0; action < MOTEHELM_ACTION_COUNT; action++) {
        uint32_t cells = (external_cells | motehelm_get_lit_cells(0, action)) & MOTEHELM_ALL_CELLS;
        uint32_t entry = (uint32_t)action * (MOTEHELM_CELL_COUNT + 1);
        for (; cells; cells &= cells - 1)
            entry++;
        entry = 2 * entry + (action == last_action);
        uint32_t rank = motehelm_read_integer(MOTEHELM_RANK_OFFSET + 2 * entry, 2);
        if (rank > best_rank) {
            best_rank = rank;
            best_action = action;
        }
    }
    return (uint8_t)best_action;
}
