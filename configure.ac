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
dnl BCJ_MISSING(WHAT, DEBIAN-PACKAGES, RHEL-PACKAGES, CONDA-FORGE-PACKAGES)
missing= for_debian= for_rhel= for_conda=
AC_DEFUN([BCJ_MISSING],
  [missing="$missing${missing:+,} $1" for_debian="$for_debian $2" for_rhel="$for_rhel $3" for_conda="$for_conda $4"])
AS_IF([test -z "$PKG_CONFIG"], [BCJ_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config], [pkg-config])])

AC_MSG_CHECKING([for C++17, and C with 128-bit integers and atomics])
AC_LANG_PUSH([C++])
saved_CXXFLAGS=$CXXFLAGS CXXFLAGS="$CXXFLAGS -std=c++17"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([@%:@include <string_view>])], [compilers=yes], [compilers=no])
CXXFLAGS=$saved_CXXFLAGS
AC_LANG_POP([C++])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <stdatomic.h>
#if __GNUC__ < 8 && !defined __clang__
#error
#endif]], [__int128 wide = 0; return (int)wide;])], [], [compilers=no])
AC_MSG_RESULT([$compilers])
AS_IF([test $compilers = no], [BCJ_MISSING([gcc and g++ >= 8], [gcc g++], [gcc gcc-c++], [c-compiler cxx-compiler])])

dnl A release carries the generated parser, for systems whose bison is too old.
AC_CHECK_PROGS([BISON], [bison])
AC_CHECK_PROGS([FLEX], [flex])
AC_MSG_CHECKING([whether the parser can be generated])
echo '%require "3.6" %% start: ;' >conftest.y
AS_IF([test -n "$BISON" && test -n "$FLEX" && $BISON -o conftest.c conftest.y 2>&AS_MESSAGE_LOG_FD],
  [generates_parser=yes], [generates_parser=no])
AC_MSG_RESULT([$generates_parser])
AS_IF([test $generates_parser = no && test ! -f "$srcdir/src/sql/generated/parser.c"],
  [BCJ_MISSING([flex and bison >= 3.6 (a release tarball needs neither)], [bison flex], [bison flex], [bison flex])])
AM_CONDITIONAL([GENERATE_PARSER], [test $generates_parser = yes])

dnl Python is not needed to build. Without one, the package goes beside the job scripts.
AM_PATH_PYTHON([3], [], [pythondir='${pkgdatadir}/python'])

dnl BCJ_LIBRARY(VARIABLE, MODULE, DEBIAN-PACKAGE, RHEL-PACKAGE, CONDA-FORGE-PACKAGE)
AC_DEFUN([BCJ_LIBRARY], [PKG_CHECK_MODULES([$1], [$2],
  [DEPS_CFLAGS="$DEPS_CFLAGS $$1_CFLAGS" DEPS_LIBS="$DEPS_LIBS $$1_LIBS"], [BCJ_MISSING([$2], [$3], [$4], [$5])])])
BCJ_LIBRARY([HWLOC], [hwloc >= 2.1], [libhwloc-dev], [hwloc-devel], [libhwloc libxml2-devel])
BCJ_LIBRARY([LZ4], [liblz4 >= 1.7.3], [liblz4-dev], [lz4-devel], [lz4-c])
BCJ_LIBRARY([ZSTD], [libzstd >= 1.4], [libzstd-dev], [libzstd-devel], [zstd])
BCJ_LIBRARY([BROTLI], [libbrotlidec], [libbrotli-dev], [brotli-devel], [brotli])
BCJ_LIBRARY([DEFLATE], [libdeflate], [libdeflate-dev], [libdeflate-devel], [libdeflate])
BCJ_LIBRARY([ISAL], [libisal >= 2.25], [libisal-dev], [isa-l-devel], [isa-l])
BCJ_LIBRARY([UTF8PROC], [libutf8proc], [libutf8proc-dev], [utf8proc-devel], [libutf8proc])
BCJ_LIBRARY([JANSSON], [jansson], [libjansson-dev], [jansson-devel], [jansson])
BCJ_LIBRARY([PCRE2], [libpcre2-8 >= 10.30], [libpcre2-dev], [pcre2-devel], [pcre2])
BCJ_LIBRARY([MD], [libmd], [libmd-dev], [libmd-devel], [libmd])
dnl Its index of tokens is no promised interface, so a new major version must be tried first.
BCJ_LIBRARY([SIMDJSON], [simdjson >= 3 simdjson < 5], [libsimdjson-dev], [simdjson-devel], [simdjson])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8], [], [BCJ_MISSING([libxxhash >= 0.8], [libxxhash-dev], [xxhash-devel], [xxhash])])
PKG_CHECK_MODULES([CUNIT], [cunit], [cunit=yes], [cunit="no: install CUnit to run the unit tests"])

dnl BCJ_LINKS(HEADER, CALL, LIBRARIES, IF-SO, IF-NOT)
AC_DEFUN([BCJ_LINKS], [saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $MPI_CFLAGS $DEPS_CFLAGS" LIBS="$3 $MPI_LIBS $DEPS_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <$1>], [$2])], [links=yes], [links=no])
  CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
  AS_IF([test $links = yes], [$4], [$5])])

dnl Upstream snappy installs no snappy.pc.
PKG_CHECK_MODULES([SNAPPY], [snappy], [DEPS_CFLAGS="$DEPS_CFLAGS $SNAPPY_CFLAGS" DEPS_LIBS="$DEPS_LIBS $SNAPPY_LIBS"],
  [BCJ_LINKS([snappy-c.h], [return !snappy_max_compressed_length(1);], [-lsnappy -lstdc++], [DEPS_LIBS="$DEPS_LIBS -lsnappy"],
    [BCJ_MISSING([snappy], [libsnappy-dev], [snappy-devel], [snappy])])])

dnl The wrapper is asked for its flags rather than used as the compiler, so that CC stays a free choice. Cray's cc has
dnl none to tell: with CC=cc they are not needed.
AC_ARG_VAR([MPICC], [the MPI compiler wrapper to take flags from (default: mpicc, unless CC has MPI built in)])
AC_ARG_VAR([MPI_CFLAGS], [compiler flags for MPI, instead of asking MPICC])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, instead of asking MPICC])
AC_DEFUN([BCJ_HAS_MPI], [BCJ_LINKS([mpi.h], [MPI_Request request; MPI_Ibarrier(MPI_COMM_WORLD, &request);], [], [$1], [$2])])
AC_MSG_CHECKING([for MPI 3])
AS_IF([test -z "$MPICC$MPI_CFLAGS$MPI_LIBS"], [BCJ_HAS_MPI([], [MPICC=mpicc])])
AS_IF([test -n "$MPICC" && test -z "$MPI_CFLAGS$MPI_LIBS"], [
  previous=
  dnl Intel's wrapper quotes its paths, and passes the linker's words one by one.
  for word in `$MPICC -show 2>&AS_MESSAGE_LOG_FD | tr -d "\"'"`; do
    AS_CASE([$previous/$word],
      [-Xlinker/*], [MPI_LIBS="$MPI_LIBS -Wl,$word"],
      [-isystem/*], [MPI_CFLAGS="$MPI_CFLAGS -isystem $word"],
      [AS_CASE([$word],
        [-I/usr/include], [],
        [-I*], [MPI_CFLAGS="$MPI_CFLAGS -isystem ${word@%:@-I}"],
        [-D*], [MPI_CFLAGS="$MPI_CFLAGS $word"],
        [-L*|-l*|-Wl,*], [MPI_LIBS="$MPI_LIBS $word"])])
    previous=$word
  done])
BCJ_HAS_MPI([AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no, with MPICC=$MPICC])
  BCJ_MISSING([MPI 3 (tried MPICC=$MPICC)], [libopenmpi-dev openmpi-bin], [openmpi-devel], [openmpi])
  MPI_CFLAGS= MPI_LIBS=])

dnl GNU libiconv's header, if another library brings it onto the include path, renames glibc's functions.
AC_MSG_CHECKING([which library has iconv])
BCJ_LINKS([iconv.h], [return !iconv_open("", "");], [], [AC_MSG_RESULT([libc])],
  [AC_MSG_RESULT([libiconv]); DEPS_LIBS="$DEPS_LIBS -liconv"])
AC_SUBST([DEPS_CFLAGS])
AC_SUBST([DEPS_LIBS])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([missing or too old:$missing
  Debian or Ubuntu:          apt-get install$for_debian
  RHEL, with CRB and EPEL:   dnf install$for_rhel
  conda-forge, without root: micromamba install -c conda-forge$for_conda
To use a site's own MPI, load its module or set MPICC; on a Cray, CC=cc CXX=CC. docs/install.md has more.])])

dnl Programs are linked as C, and libtool drops from the engine's libraries those that its C++ files imply.
LIBS="$LIBS -lstdc++ -lm"

AC_CONFIG_FILES([Makefile bcjoin.pc])
AC_OUTPUT

AC_MSG_NOTICE([bcjoin $PACKAGE_VERSION
  prefix      $prefix
  compiler    $CC $CFLAGS
  MPI        $MPI_LIBS
  sanitizers  $enable_sanitizers
  CUnit       $cunit])
