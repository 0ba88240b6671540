# SF_VERBS_HEADER
#
# Finds libibverbs's header, which only the tests' stand-in adapter needs. Sets the conditional
# HAVE_VERBS_H.
AC_DEFUN([SF_VERBS_HEADER], [
  AC_CHECK_HEADER([infiniband/verbs.h], [sf_verbs=yes], [sf_verbs=no])
  AM_CONDITIONAL([HAVE_VERBS_H], [test "x$sf_verbs" = xyes])
])
