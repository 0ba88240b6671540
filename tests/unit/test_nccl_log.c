/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/util/text.h"
#include "tools/sfabric/verify/log.h"

#define N1 "n1:70:71 [0] NCCL INFO "
#define VIA N1 "Channel 00/0 : 0[0] -> 8[0] "

static struct sf_log *read_in_pieces(const char *text, size_t piece)
{
    struct sf_log *log = sf_log_create();

    for (size_t left = strlen(text); left;) {
        size_t length = left < piece ? left : piece;

        assert_int_equal(sf_log_feed(log, text, length, NULL), 0);
        text += length;
        left -= length;
    }
    assert_int_equal(sf_log_finish(log, NULL), 0);
    return log;
}

/* The evidence of a log that must name only n1. */
static struct sf_evidence only_node(const char *text)
{
    struct sf_log *log = read_in_pieces(text, 7);

    assert_int_equal(sf_log_node_count(log), 1);
    struct sf_evidence node = *sf_log_node(log, 0);

    sf_log_destroy(log);
    assert_string_equal(node.name, "n1");
    return node;
}

static void every_wording_of_a_connection(void **state)
{
    static const struct {
        const char *line;
        enum sf_path path;
    } cases[] = {
        {N1 "Ring 00 : 3 -> 4 [send] via NET/IB/0", SF_PATH_HOST},
        {N1 "Ring 01 : 7 -> 0 [receive] via NET/IB/1/GDRDMA", SF_PATH_GDR},
        {N1 "Ring 00 : 0[0] -> 1[1] via direct shared memory", SF_PATH_SHM},
        {VIA "[send] via NET/IB/3(1)/GDRDMA", SF_PATH_GDR},
        {VIA "[send] via NET/IB/3/GDRDMA(PCI)/Shared", SF_PATH_GDR},
        {VIA "[send] via NET/IB/3(1)/Shared", SF_PATH_HOST},
        {VIA "[send] via NET/AWS Libfabric/2/GDRDMA", SF_PATH_GDR},
        {VIA "[send] via NET/IBext_v8/2/GDRDMA", SF_PATH_GDR},
        {VIA "[send] via NET/Socket/0", SF_PATH_TCP},
        {VIA "[send] via NET/FastSocket/0", SF_PATH_TCP},
        {N1 "NET/OFI Selected Provider is tcp\n" VIA "[send] via NET/Libfabric/0", SF_PATH_TCP},
        {VIA "via P2P/IPC/read", SF_PATH_P2P},
        {VIA "via P2P/direct pointer", SF_PATH_P2P},
        {VIA "via P2P/CUMEM", SF_PATH_P2P},
        {VIA "via P2P/indirect/2[2]", SF_PATH_P2P},
        {VIA "via P2P/MNNVL", SF_PATH_MNNVL},
        {VIA "via SHM/direct/direct", SF_PATH_SHM},
        {N1 "CollNet 00/0 : 0 [send] via COLLNET/SHARP/0/GDRDMA", SF_PATH_COLLNET},
    };

    (void)state;
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        struct sf_evidence node = only_node(cases[i].line);

        if (node.connections[cases[i].path] != 1 || sf_evidence_connections(&node) != 1)
            fail_msg("misread: %s", cases[i].line);
    }
}

static void other_uses_of_via_are_no_connection(void **state)
{
    struct sf_evidence node =
        only_node(N1 "RAS connected with x via a socket\n" VIA "[send] via NET/IB\n"
                     "copied via NET/Socket/0\n");

    (void)state;
    assert_int_equal(sf_evidence_connections(&node), 0);
}

static void devices_in_every_form(void **state)
{
    struct sf_evidence node =
        only_node(N1 "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_10:2:3:0/IB [2]ibp3s0:1::1/IB [RO]; "
                     "OOB ib0:10.0.0.1<0>\n" N1 "NET/Socket : Using [0]eth0:10.0.0.1<0>\n");

    (void)state;
    assert_string_equal(node.devices, "mlx5_0:1,mlx5_10:2,ibp3s0:1");
    assert_true(node.infiniband && !node.roce);
    node =
        only_node(N1 "NET/IB : No device found.\n" N1 "NET/IB : Using [RO]; OOB eth0:1.2.3.4<0>");
    assert_int_equal(node.device_count, 0);
    assert_true(sf_evidence_has(&node, SF_CLUE_NO_DEVICE));
}

static void the_bootstrap_interface_in_every_form(void **state)
{
    (void)state;
    assert_string_equal(only_node(N1 "Bootstrap : Using [0]ib0:10.0.0.1<0>").interface, "ib0");
    assert_string_equal(only_node(N1 "Bootstrap : Using eth0.7:10.0.0.1<0>").interface, "eth0.7");
    assert_string_equal(only_node(N1 "Bootstrap: Using eno1:10.0.0.1<0>").interface, "eno1");
}

static void a_setting_of_zero_is_no_clue(void **state)
{
    struct sf_evidence node = only_node(N1 "NCCL_IB_DISABLE set by environment to 0.");

    (void)state;
    assert_false(sf_evidence_has(&node, SF_CLUE_IB_DISABLED));
}

static void a_fatal_warning_outranks_an_earlier_one(void **state)
{
    struct sf_evidence node =
        only_node("n1:70:71 [0] misc/a.cc:1 NCCL WARN Something odd\n"
                  "[2026-01-02 03:04:05] n1:70:71 [0] net.cc:9 (pick) NCCL WARN Failed to "
                  "initialize any NET plugin\n");

    (void)state;
    assert_int_equal(node.warnings, 2);
    assert_string_equal(node.warning, "Failed to initialize any NET plugin");
    assert_non_null(node.remedy);
}

static void other_output_never_makes_a_node(void **state)
{
    struct sf_evidence node = only_node("loss=0.53" VIA "via P2P/IPC\n"
                                        " 3: " VIA "via P2P/IPC\n"
                                        "[default0]:" VIA "via P2P/IPC\r\n"
                                        "\033[36m" VIA "via \033[1mP2P/IPC\033[0m\n"
                                        "[0m" VIA "via P2P/IPC" VIA "via P2P/IPC\n"
                                        "-1other:70:70 [0] NCCL INFO AllReduce: opCount 0\n"
                                        "step 7" VIA "via P2P/IPC");

    (void)state;
    assert_int_equal(node.connections[SF_PATH_P2P], 7);
}

static void a_longer_name_with_its_own_process_is_a_node(void **state)
{
    struct sf_log *log = read_in_pieces(VIA "via P2P/IPC\ngpun1:80:81 [0] NCCL INFO hello", 99);

    (void)state;
    assert_int_equal(sf_log_node_count(log), 2);
    sf_log_destroy(log);
}

/* Every distance from the end of the line buffer is tried, as the gaps grow. */
static void one_endless_line_loses_and_repeats_nothing(void **state)
{
    struct sf_text text = {0};

    (void)state;
    for (int gap = 0; gap < 3000; gap++) {
        sf_text_puts(&text, VIA "[send] via NET/IB/0/GDRDMA");
        for (int i = 0; i <= (gap % 500 ? gap : 40000); i++)
            sf_text_puts(&text, "#");
    }
    struct sf_evidence node = only_node(sf_text_get(&text));

    assert_int_equal(node.connections[SF_PATH_GDR], 3000);
    assert_int_equal(sf_evidence_connections(&node), 3000);
    sf_text_free(&text);
}

static void too_many_nodes_are_refused(void **state)
{
    struct sf_log *log = sf_log_create();
    struct sf_error error;
    int status = 0;

    (void)state;
    for (int i = 0; i <= SF_MAX_NODES && status == 0; i++) {
        char line[64];

        status = sf_log_feed(log, line, sprintf(line, "n%d:1:1 [0] NCCL WARN x\n", i), &error);
    }
    assert_int_equal(status, -1);
    assert_int_equal(sf_log_node_count(log), SF_MAX_NODES);
    assert_string_equal(error.text, "more than 65536 nodes");
    sf_log_destroy(log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_wording_of_a_connection),
        cmocka_unit_test(other_uses_of_via_are_no_connection),
        cmocka_unit_test(devices_in_every_form),
        cmocka_unit_test(the_bootstrap_interface_in_every_form),
        cmocka_unit_test(a_setting_of_zero_is_no_clue),
        cmocka_unit_test(a_fatal_warning_outranks_an_earlier_one),
        cmocka_unit_test(other_output_never_makes_a_node),
        cmocka_unit_test(a_longer_name_with_its_own_process_is_a_node),
        cmocka_unit_test(one_endless_line_loses_and_repeats_nothing),
        cmocka_unit_test(too_many_nodes_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
