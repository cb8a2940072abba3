AC_PREREQ([2.69])
AC_INIT([bcjoin], [0.2.0])
AC_CONFIG_SRCDIR([include/bcjoin/bcjoin.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux])
AM_INIT_AUTOMAKE([1.14 foreign no-define subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

m4_ifndef([LT_INIT], [m4_fatal([libtool is missing: install the Debian package libtool])])
m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing: install the Debian package pkg-config])])

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@], [check addresses and undefined behaviour, or threads])],
  [], [enable_sanitizers=no])
AS_CASE([$enable_sanitizers],
  [no], [: "${CFLAGS=-O3 -g1}"],
  [yes], [SANITIZE="-fsanitize=address,undefined -fno-sanitize-recover=undefined -fno-omit-frame-pointer"],
  [thread], [SANITIZE="-fsanitize=thread"],
  [AC_MSG_ERROR([--enable-sanitizers takes no value, or =thread])])
: "${CFLAGS=-O1 -g1}"
AC_SUBST([SANITIZE])

AC_PROG_CC
dnl For the one file that calls simdjson.
: "${CXXFLAGS=$CFLAGS}"
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

dnl Everything is looked for before configure fails, so that one message names all that is missing.
missing=
AS_IF([test -z "$PKG_CONFIG"], [missing="$missing pkg-config"])
AC_CHECK_PROGS([BISON], [bison])
AS_IF([test -z "$BISON"], [missing="$missing bison"])
AC_CHECK_PROGS([FLEX], [flex])
AS_IF([test -z "$FLEX"], [missing="$missing flex"])

dnl Python is not needed to build. Without one, the package goes beside the job scripts.
AM_PATH_PYTHON([3], [], [pythondir='${pkgdatadir}/python'])

dnl BCJ_LIBRARY(VARIABLE, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([BCJ_LIBRARY], [PKG_CHECK_MODULES([$1], [$2],
  [DEPS_CFLAGS="$DEPS_CFLAGS $$1_CFLAGS" DEPS_LIBS="$DEPS_LIBS $$1_LIBS"], [missing="$missing $3"])])
BCJ_LIBRARY([HWLOC], [hwloc >= 2], [libhwloc-dev])
BCJ_LIBRARY([LZ4], [liblz4], [liblz4-dev])
BCJ_LIBRARY([ZSTD], [libzstd], [libzstd-dev])
BCJ_LIBRARY([SNAPPY], [snappy], [libsnappy-dev])
BCJ_LIBRARY([BROTLI], [libbrotlidec], [libbrotli-dev])
BCJ_LIBRARY([DEFLATE], [libdeflate], [libdeflate-dev])
BCJ_LIBRARY([ISAL], [libisal], [libisal-dev])
BCJ_LIBRARY([UTF8PROC], [libutf8proc], [libutf8proc-dev])
BCJ_LIBRARY([JANSSON], [jansson], [libjansson-dev])
BCJ_LIBRARY([PCRE2], [libpcre2-8], [libpcre2-dev])
BCJ_LIBRARY([SIMDJSON], [simdjson], [libsimdjson-dev])
BCJ_LIBRARY([MD], [libmd], [libmd-dev])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8], [], [missing="$missing libxxhash-dev"])
PKG_CHECK_MODULES([CUNIT], [cunit], [cunit=yes], [cunit="no: install libcunit1-dev to run the unit tests"])
AC_SUBST([DEPS_CFLAGS])
AC_SUBST([DEPS_LIBS])

dnl The wrapper is asked for its flags rather than used as the compiler, so that CC stays a free choice.
AC_ARG_VAR([MPICC], [the MPI compiler wrapper to take flags from (default: mpicc)])
AC_ARG_VAR([MPI_CFLAGS], [compiler flags for MPI, instead of asking MPICC])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, instead of asking MPICC])
: "${MPICC:=mpicc}"
AS_IF([test -z "$MPI_CFLAGS$MPI_LIBS"], [
  for word in `$MPICC -show 2>&AS_MESSAGE_LOG_FD`; do
    AS_CASE([$word],
      [-I/usr/include], [],
      [-I*], [MPI_CFLAGS="$MPI_CFLAGS -isystem ${word@%:@-I}"],
      [-D*], [MPI_CFLAGS="$MPI_CFLAGS $word"],
      [-L*|-l*|-Wl,*], [MPI_LIBS="$MPI_LIBS $word"])
  done])
AC_MSG_CHECKING([for MPI 3])
saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <mpi.h>], [MPI_Request request; MPI_Ibarrier(MPI_COMM_WORLD, &request);])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no, with MPICC=$MPICC]); missing="$missing libopenmpi-dev openmpi-bin"])
CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS

AS_IF([test -n "$missing"], [AC_MSG_ERROR([some tools or libraries are missing. On Debian or Ubuntu:
  apt-get install$missing
To use a site's own MPI, load its module or set MPICC.])])

AC_CONFIG_FILES([Makefile bcjoin.pc])
AC_OUTPUT

AC_MSG_NOTICE([bcjoin $PACKAGE_VERSION
  prefix      $prefix
  compiler    $CC $CFLAGS
  MPI        $MPI_LIBS
  sanitizers  $enable_sanitizers
  CUnit       $cunit])
