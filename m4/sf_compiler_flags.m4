# SF_COMPILER_FLAGS
#
# Sets SF_CFLAGS to the language level and warnings, and adds --enable-werror and
# --enable-sanitizers.
AC_DEFUN([SF_COMPILER_FLAGS], [
  SF_CFLAGS="-std=gnu11 -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes"
  SF_CFLAGS="$SF_CFLAGS -Wno-missing-field-initializers -Wno-format-truncation -Wno-unknown-warning-option"
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
  AS_IF([test "x$enable_werror" = xyes], [SF_CFLAGS="$SF_CFLAGS -Werror"])
  AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan, for tests])])
  AS_IF([test "x$enable_sanitizers" = xyes],
    [SF_CFLAGS="$SF_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"])
  AC_SUBST([SF_CFLAGS])
])
