# SF_SLURM
#
# Finds Slurm's public headers and library, under --with-slurm=PREFIX if given. Sets
# SLURM_CPPFLAGS, SLURM_LIBS, SLURM_RELEASE (as 24.11.5) and slurmplugindir.
AC_DEFUN([SF_SLURM], [
  AC_ARG_WITH([slurm],
    [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm's include/ and lib/ are])])
  SLURM_LIBS=-lslurm
  sf_slurm_etc=/etc/slurm
  AS_CASE([$with_slurm], [""|yes|/usr], [], [
    sf_slurm_etc=$with_slurm/etc
    SLURM_CPPFLAGS="-isystem $with_slurm/include"
    SLURM_LIBS=
    # Not every compiler can name its multiarch directory, so any other is tried last.
    for sf_dir in "$with_slurm/lib64" "$with_slurm/lib" \
      "$with_slurm/lib/`$CC -print-multiarch 2>/dev/null`" "$with_slurm"/lib/*-linux-*; do
      AS_IF([test -e "$sf_dir/libslurm.so"],
        [SLURM_LIBS="-L$sf_dir -Wl,-rpath,$sf_dir -lslurm"; break])
    done
    AS_IF([test -z "$SLURM_LIBS"], [AC_MSG_ERROR([there is no libslurm.so under $with_slurm])])
  ])
  sf_saved_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $SLURM_CPPFLAGS"
  AC_CHECK_HEADER([slurm/spank.h], [],
    [AC_MSG_ERROR([Slurm's headers were not found; install them or give --with-slurm=PREFIX])])
  AC_COMPUTE_INT([sf_slurm_number], [SLURM_VERSION_NUMBER], [#include <slurm/slurm.h>],
    [AC_MSG_ERROR([cannot read the release from slurm/slurm.h])])
  CPPFLAGS=$sf_saved_CPPFLAGS
  SLURM_RELEASE=`printf %d.%02d.%d $((sf_slurm_number >> 16)) $((sf_slurm_number >> 8 & 255)) \
    $((sf_slurm_number & 255))`
  AS_IF([test "$sf_slurm_number" -lt $((22 << 16 | 5 << 8))],
    [AC_MSG_ERROR([Slurm $SLURM_RELEASE is too old; 22.05 or later is needed])])
  AC_DEFINE([SLURM_BACKWARD_COMPAT], [], [Lets the API of 26.05 take job ids as numbers.])
  AC_DEFINE_UNQUOTED([SF_SLURM_SYSCONFDIR], ["$sf_slurm_etc"], [Where slurm.conf is sought first.])
  AC_DEFINE_UNQUOTED([SF_SLURM_RELEASE], ["$SLURM_RELEASE"], [The Slurm release built for.])

  AC_ARG_WITH([plugindir],
    [AS_HELP_STRING([--with-plugindir=DIR],
      [where the plugins install @<:@LIBDIR/slurm-fabric/SLURM-RELEASE@:>@])],
    [slurmplugindir=$withval], [slurmplugindir='${libdir}/slurm-fabric/'$SLURM_RELEASE])
  AC_SUBST([slurmplugindir])
  AC_SUBST([SLURM_CPPFLAGS])
  AC_SUBST([SLURM_LIBS])
  AC_SUBST([SLURM_RELEASE])
])

# SF_SLURM_SOURCE
#
# The controller's plugins read slurmctld's own structures, which change between patch releases.
# Checks that --with-slurm-source=DIR is the configured source of the release that SF_SLURM found.
# Sets SLURM_SOURCE and the conditional BUILD_CONTROLLER.
AC_DEFUN([SF_SLURM_SOURCE], [
  AC_REQUIRE([SF_SLURM])
  AC_ARG_WITH([slurm-source],
    [AS_HELP_STRING([--with-slurm-source=DIR],
      [configured source of the installed Slurm, for the controller's plugins])])
  AS_CASE([$with_slurm_source], [""|no], [
    sf_controller="no (they need --with-slurm-source=DIR)"
  ], [
    AS_IF([test ! -f "$with_slurm_source/src/slurmctld/slurmctld.h"],
      [AC_MSG_ERROR([$with_slurm_source is not a Slurm source tree])])
    AS_IF([test ! -f "$with_slurm_source/config.h"],
      [AC_MSG_ERROR([run ./configure in $with_slurm_source first, as the installed Slurm was])])
    SLURM_SOURCE=`cd "$with_slurm_source" && pwd`
    sf_source_release=`awk '/^ *Major:/ {a = $[]2} /^ *Minor:/ {b = $[]2} /^ *Micro:/ {c = $[]2}
      END {printf "%d.%02d.%d", a, b, c}' "$SLURM_SOURCE/META"`
    AS_IF([test "x$sf_source_release" != "x$SLURM_RELEASE"],
      [AC_MSG_ERROR([$SLURM_SOURCE is Slurm $sf_source_release, but the installed headers are $SLURM_RELEASE])])
    sf_controller=yes
  ])
  # Clients load the select plugin too, and lack slurmctld's functions. This goes last on the link
  # line, after any "-z now" that a distribution's hardening flags put in LDFLAGS.
  AC_SUBST([LAZY_BINDING], [-Wl,-z,lazy])
  AC_SUBST([SLURM_SOURCE])
  AM_CONDITIONAL([BUILD_CONTROLLER], [test "x$sf_controller" = xyes])
])
