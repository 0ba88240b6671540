# SPDX-License-Identifier: GPL-2.0-or-later
# One non-recursive build. Each local.am adds one part of the product, with its tests.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include $(top_builddir)/sf_config.h -I$(top_srcdir) \
	-DSF_BINDIR='"$(bindir)"' -DSF_LIBEXECDIR='"$(pkglibexecdir)"' \
	-DSF_PLUGINDIR='"$(slurmplugindir)"' \
	$(SLURM_CPPFLAGS) $(JSONC_CFLAGS) $(HWLOC_CFLAGS) $(IBNETDISC_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = $(SF_CFLAGS)

# Plugins take Slurm's functions from the process that loads them, so they never link libslurm.
PLUGIN_LDFLAGS = -module -avoid-version -shared
UNIT_LDADD = libsfcore.la $(SLURM_LIBS) $(CMOCKA_LIBS)

noinst_LTLIBRARIES = libsfcore.la libsfcommand.la
slurmplugin_LTLIBRARIES =
check_LTLIBRARIES =
check_PROGRAMS =
noinst_PROGRAMS =
pkglibexec_SCRIPTS =
dist_man_MANS =
dist_doc_DATA =
UNIT_TESTS =
EXTRA_DIST = .clang-format .clang-tidy
CLEANFILES =

libsfcore_la_SOURCES =
libsfcore_la_LIBADD = $(JSONC_LIBS)

# All of the command but main(), so that unit tests and fuzzers can link its parsers.
libsfcommand_la_SOURCES =
libsfcommand_la_LIBADD = libsfcore.la $(SLURM_LIBS) $(HWLOC_LIBS) $(IBNETDISC_LIBS) -ldl -lm

include plugin/core/local.am
include plugin/slurm/local.am
include plugin/spank/local.am
include tools/sfabric/local.am
include tools/sfabric/doctor/local.am
include tools/sfabric/probe/local.am
include tools/sfabric/render/local.am
include tools/sfabric/scan/local.am
include tools/sfabric/verify/local.am
include tests/local.am

if HAVE_CMOCKA
check_PROGRAMS += $(UNIT_TESTS)
TESTS = $(UNIT_TESTS)
endif
LDADD = $(UNIT_LDADD)

dist_man_MANS += docs/man/fabric.conf.5 docs/man/slurm-fabric.7
dist_doc_DATA += README.md docs/admins.md docs/architecture.md docs/discovery.md docs/doctor.md \
	docs/environment.md docs/findings.md docs/install.md docs/limits.md docs/nodes.md docs/show.md \
	docs/users.md docs/verify.md
exampledir = $(docdir)/examples
dist_example_DATA = etc/fabric.conf.example etc/plugstack.conf.example etc/slurm.conf.example
