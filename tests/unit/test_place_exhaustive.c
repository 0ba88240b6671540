/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On random fabrics and free sets, the core's choice is as good as the best of all subsets. */
#include "plugin/core/place/audit.h"
#include "tests/unit/site_model.h"

#define NODES 11
#define RAILS 4
#define ROUNDS 4000

enum {
    DOWN,
    DOMAINS,
    PODS,
    UNITS,
    WEIGHT,
    BANDWIDTH,
    FIT,
    SCORES
};

/* The truth about a made-up site, kept apart from what the core derives. */
struct world {
    struct model model;
    int domains[NODES]; /* -1 for none */
    unsigned healthy[NODES];
    struct sf_request request;
    int wanted;
};

static unsigned long long seed;

static int roll(int sides)
{
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)((seed >> 33) % (unsigned)sides);
}

static void make_world(struct world *world)
{
    static const int spans[] = {0, 0, 1, 2, 4}; /* units to a domain; 1 splits each unit in two */
    int span = spans[roll(5)];
    int faults = roll(3);

    for (int i = 0; i < NODES; i++) {
        int unit = roll(4) ? roll(5) : 8 + roll(2);
        struct sf_summary *summary = model_add(&world->model, unit, 4, RAILS);
        struct sf_offer *offer = &world->model.offers[i];

        world->domains[i] = !span ? -1 : span == 1 ? 2 * unit + roll(2) : unit / span;
        if (span)
            snprintf(summary->domain, SF_DOMAIN_SIZE, "%032x.1", world->domains[i] + 1);
        world->healthy[i] = (1U << RAILS) - 1;
        for (int n = 0; n < faults && roll(4) == 0; n++) {
            int rail = roll(RAILS);

            summary->ports[rail].up = false;
            world->healthy[i] &= ~(1U << rail);
        }
        offer->offered = roll(8) != 0;
        offer->required = offer->offered && roll(25) == 0;
        offer->powered_down = roll(9) == 0;
        offer->weight = roll(3) ? 1 : 1 + (uint32_t)roll(20);
    }
    world->wanted = 2 + roll(6);
    world->request = (struct sf_request){.network = SF_NETWORK_IB, .nvlink = roll(2)};
    if (span && roll(6) == 0)
        world->request = (struct sf_request){.nvlink = true};
    if (world->request.network) {
        world->request.within = roll(3) ? SF_WITHIN_ANY : (enum sf_within)(1 + roll(2));
        world->request.rails = roll(3) ? 0 : 2 + roll(2);
    }
    world->request.segment = roll(4) ? 0 : 2 + roll(2);
}

/* Scores a subset from the words of the design. False if it breaks the request. */
static bool score(const struct world *world, unsigned subset, long scores[SCORES])
{
    const struct sf_request *request = &world->request;
    unsigned fabrics = 0, pods = 0, units = 0, domains = 0, rails = UINT32_MAX;
    int holders[32] = {0};
    bool lone_domains = world->domains[0] < 0;

    memset(scores, 0, SCORES * sizeof(*scores));
    for (int i = 0; i < NODES; i++) {
        const struct sf_offer *offer = &world->model.offers[i];
        int unit = world->model.units[i];

        if ((subset >> i & 1) ? !offer->offered : offer->required)
            return false;
        if (!(subset >> i & 1))
            continue;
        fabrics |= 1U << unit / 8;
        pods |= 1U << unit / 2;
        units |= 1U << unit;
        domains |= lone_domains ? 1U << i : 1U << world->domains[i];
        holders[lone_domains ? unit : world->domains[i]]++;
        rails &= world->healthy[i];
        scores[DOWN] += offer->powered_down;
        scores[WEIGHT] += offer->weight;
    }
    scores[DOMAINS] = __builtin_popcount(domains);
    scores[PODS] = __builtin_popcount(pods);
    scores[UNITS] = __builtin_popcount(units);
    scores[BANDWIDTH] = request->network ? -__builtin_popcount(rails) : 0;
    for (int i = 0; lone_domains && !request->rails && i < NODES; i++)
        scores[FIT] += (units >> world->model.units[i] & 1) && world->model.offers[i].offered &&
                       world->healthy[i] == (1U << RAILS) - 1;
    for (int i = 0; request->segment && i < 32; i++)
        if (holders[i] % request->segment)
            return false;
    if (!request->network)
        return scores[DOMAINS] == 1;
    return __builtin_popcount(fabrics) == 1 &&
           -scores[BANDWIDTH] >= (request->rails ? request->rails : RAILS) &&
           (request->within != SF_WITHIN_UNIT || scores[UNITS] == 1) &&
           (request->within != SF_WITHIN_POD || scores[PODS] == 1);
}

static bool is_better(const long *a, const long *b)
{
    for (int i = 0; i < SCORES; i++)
        if (a[i] != b[i])
            return a[i] < b[i];
    return false;
}

/* Also holds the final check against the design, on every subset of the right size. */
static bool search(const struct world *world, const struct sf_problem *problem, long best[SCORES])
{
    bool found = false;

    for (unsigned subset = 0; subset < 1U << NODES; subset++) {
        long scores[SCORES];
        int nodes[NODES];
        uint32_t gpus[NODES];
        struct sf_allocation allocation = {nodes, gpus};
        bool available = true;

        if (__builtin_popcount(subset) != world->wanted)
            continue;

        bool valid = score(world, subset, scores);

        if (valid && (!found || is_better(scores, best)))
            memcpy(best, scores, sizeof(scores));
        found |= valid;
        for (int i = 0; i < NODES; i++) {
            available &= (subset >> i & 1) ? world->model.offers[i].offered
                                           : !world->model.offers[i].required;
            nodes[allocation.count] = i;
            gpus[allocation.count] = 0xf;
            allocation.count += (int)(subset >> i & 1);
        }
        if (available)
            assert_int_equal(sf_allocation_keeps(problem, &allocation, NULL), valid);
    }
    return found;
}

static void choice_equals_exhaustive_search(void **state)
{
    struct world *world = malloc(sizeof(*world));
    int placed = 0;

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct sf_placement placement;
        long best[SCORES], ours[SCORES];
        unsigned subset = 0;

        seed = (unsigned long long)round;
        memset(world, 0, sizeof(*world));
        make_world(world);

        struct sf_problem problem =
            model_problem(&world->model, "none",
                          (struct sf_shape){world->wanted, world->wanted, .gpus_per_node = 4});

        problem.request = world->request;

        bool exists = search(world, &problem, best);

        if (sf_place_choose(&problem, &placement) != exists ||
            sf_place_choose(&problem, NULL) != exists)
            fail_msg("seed %d: a placement %s", round, exists ? "was missed" : "was made up");
        for (int i = 0; i < placement.node_count; i++)
            subset |= 1U << placement.nodes[i];
        if (exists && (__builtin_popcount(subset) != world->wanted || !score(world, subset, ours)))
            fail_msg("seed %d: the choice breaks the request", round);
        if (exists && is_better(best, ours))
            fail_msg("seed %d: there is a better choice", round);
        placed += exists;
        sf_placement_free(&placement);
        model_release(&world->model);
    }
    free(world);
    assert_in_range(placed, ROUNDS / 4, 3 * ROUNDS / 4);
}

/* The same for the GPUs of one node, on random wiring. */
static void gpu_pick_equals_exhaustive_search(void **state)
{
    (void)state;
    for (int round = 0; round < 500; round++) {
        uint32_t peers[SF_MAX_GPUS] = {0};

        seed = (unsigned long long)round;
        for (int n = roll(24); n > 0; n--) {
            int a = roll(8), b = (a + 1 + roll(7)) % 8;

            peers[a] |= 1U << b;
            peers[b] |= 1U << a;
        }

        uint32_t free_gpus = (uint32_t)(roll(256) | 1 << roll(8));
        bool full = roll(2);
        int largest = 0;

        for (uint32_t set = free_gpus; set; set = (set - 1) & free_gpus) {
            uint32_t reached = set & -set;
            bool complete = true;

            for (int pass = 0; pass < 64; pass++) {
                int gpu = pass % 8;

                reached |= (reached >> gpu & 1) ? peers[gpu] & set : 0;
                complete &= !(set >> gpu & 1) || (set & ~peers[gpu]) == 1U << gpu;
            }
            assert_int_equal(sf_gpu_set_joined(peers, set, full), full ? complete : reached == set);
            if ((full ? complete : reached == set) && sf_gpu_set_count(set) > largest)
                largest = sf_gpu_set_count(set);
        }
        assert_int_equal(sf_gpu_set_largest(peers, free_gpus, full), largest);
        for (int count = 1; count <= 8; count++) {
            uint32_t set = sf_gpu_set_pick(peers, free_gpus, count, full);

            assert_int_equal(sf_gpu_set_count(set & free_gpus), count <= largest ? count : 0);
            assert_true(sf_gpu_set_joined(peers, set, full));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(choice_equals_exhaustive_search),
        cmocka_unit_test(gpu_pick_equals_exhaustive_search),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
