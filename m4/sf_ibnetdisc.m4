# SF_IBNETDISC
#
# Finds libibnetdisc for the live scan. Defines HAVE_IBNETDISC and the conditional of that name.
# Fails if --with-ibnetdisc was given and the library is missing.
AC_DEFUN([SF_IBNETDISC], [
  AC_ARG_WITH([ibnetdisc],
    [AS_HELP_STRING([--without-ibnetdisc], [build without the live fabric scan])])
  sf_ibnetdisc=no
  AS_IF([test "x$with_ibnetdisc" != xno], [
    PKG_CHECK_MODULES([IBNETDISC], [libibnetdisc libibmad libibumad], [sf_ibnetdisc=yes], [
      AS_IF([test "x$with_ibnetdisc" = xyes], [AC_MSG_ERROR([libibnetdisc was not found])])
      sf_ibnetdisc="no (libibnetdisc not found; dumps can still be read)"
    ])
  ])
  AS_IF([test "x$sf_ibnetdisc" = xyes],
    [AC_DEFINE([HAVE_IBNETDISC], [1], [Define to scan live fabrics.])])
  AM_CONDITIONAL([HAVE_IBNETDISC], [test "x$sf_ibnetdisc" = xyes])
])
