# SF_CMOCKA
#
# Finds cmocka, which only the unit tests need. Sets the conditional HAVE_CMOCKA.
AC_DEFUN([SF_CMOCKA], [
  PKG_CHECK_MODULES([CMOCKA], [cmocka], [sf_cmocka=yes], [sf_cmocka="no (cmocka not found)"])
  AM_CONDITIONAL([HAVE_CMOCKA], [test "x$sf_cmocka" = xyes])
])
