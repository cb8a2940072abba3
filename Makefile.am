ACLOCAL_AMFLAGS = -I build-aux
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/include -Isrc \
    $(MPI_CFLAGS) $(DEPS_CFLAGS) $(XXHASH_CFLAGS) $(CUNIT_CFLAGS)
# `make WERROR=-Werror` makes warnings fatal.
AM_CFLAGS = -std=gnu11 -Wall -Wextra $(WERROR) -pthread -fvisibility=hidden $(SANITIZE)
AM_CXXFLAGS = -std=c++17 -Wall -Wextra $(WERROR) -pthread -fvisibility=hidden $(SANITIZE)
AM_LDFLAGS = -Wl,--as-needed

# The engine is compiled once. Programs link it statically, which starts faster and lets tests reach inside.
noinst_LTLIBRARIES = libengine.la
libengine_la_SOURCES =
nodist_libengine_la_SOURCES = src/sql/parser.c src/sql/lexer.c
libengine_la_LIBADD = $(MPI_LIBS) $(DEPS_LIBS)
LDADD = libengine.la

include src/base/sources.am
include src/topo/sources.am
include src/column/sources.am
include src/expr/sources.am
include src/relation/sources.am
include src/format/sources.am
include src/exchange/sources.am
include src/exec/sources.am
include src/plan/sources.am
include src/sql/sources.am
include src/api/sources.am
include src/cli/sources.am
include tests/sources.am
include python/package.am
include extra.am

if GENERATE_PARSER
src/sql/parser.c: src/sql/parser.y
	$(AM_V_GEN)$(MKDIR_P) src/sql && $(BISON) -d -o $@ $(srcdir)/src/sql/parser.y
src/sql/lexer.c: src/sql/lexer.l src/sql/parser.c
	$(AM_V_GEN)$(FLEX) -o $@ $(srcdir)/src/sql/lexer.l
else
src/sql/parser.c:
	$(AM_V_GEN)$(MKDIR_P) src/sql && for name in parser.h lexer.c parser.c; do \
	    cat $(srcdir)/src/sql/generated/$$name >src/sql/$$name; done
src/sql/lexer.c: src/sql/parser.c
endif
BUILT_SOURCES = src/sql/parser.c src/sql/lexer.c

lib_LTLIBRARIES = libbcjoin.la
libbcjoin_la_SOURCES =
libbcjoin_la_LIBADD = libengine.la
libbcjoin_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:1 -no-undefined -export-symbols bcjoin.symbols
EXTRA_libbcjoin_la_DEPENDENCIES = bcjoin.symbols
bcjoin.symbols: include/bcjoin/bcjoin.h
	$(AM_V_GEN)$(SED) -n 's/^BCJ_API [^(]*\(bcj_[a-z_]*\)(.*/\1/p' $(srcdir)/include/bcjoin/bcjoin.h >$@

bin_PROGRAMS = bcjoin bcjoin-generate
bcjoin_SOURCES = src/cli/main.c $(cli_sources)
bcjoin_generate_SOURCES = bench/generate.c

pkginclude_HEADERS = include/bcjoin/bcjoin.h include/bcjoin/arrow.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = bcjoin.pc
dist_man_MANS = docs/bcjoin.1
jobsdir = $(pkgdatadir)/jobs
dist_jobs_SCRIPTS = $(job_scripts)

check_PROGRAMS = unit-tests run-commands exchange-check bench-floor test-library example-sales example-particles \
    fault-server fuzz-replay
unit_tests_SOURCES = $(unit_test_sources)
unit_tests_LDADD = libengine.la $(CUNIT_LIBS)
run_commands_SOURCES = tests/run_commands.c $(cli_sources)
exchange_check_SOURCES = tests/cluster/exchange_check.c
fault_server_SOURCES = tests/faults/inject.c tests/faults/inject.h tests/faults/serve.c $(cli_sources)
fault_server_LDFLAGS = $(AM_LDFLAGS) -Wl,@$(srcdir)/tests/faults/linker-options
fuzz_replay_SOURCES = tests/fuzz/replay.c tests/fuzz/targets.c tests/fuzz/targets.h
fuzz_replay_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=bcj_table_open
bench_floor_SOURCES = bench/floor.c
test_library_SOURCES = tests/library.c
test_library_LDADD = libbcjoin.la $(MPI_LIBS)
test_library_LDFLAGS = -no-install
example_sales_SOURCES = docs/examples/sales.c
example_sales_LDADD = libbcjoin.la
example_sales_LDFLAGS = -no-install
example_particles_SOURCES = docs/examples/particles.c
example_particles_LDADD = libbcjoin.la $(MPI_LIBS)
example_particles_LDFLAGS = -no-install

# The quick check. tests/run.sh runs the whole suite.
check-local: $(check_PROGRAMS) $(bin_PROGRAMS)
	./unit-tests
	BCJOIN=./bcjoin python3 -B $(srcdir)/tests/run_cases.py $(srcdir)/tests/cases
test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS)
library: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) libbcjoin.la
print-flags:
	@echo '-DPACKAGE_VERSION="$(VERSION)"' $(AM_CPPFLAGS) -std=gnu11
.PHONY: test-programs library print-flags

CLEANFILES = $(BUILT_SOURCES) src/sql/parser.h bcjoin.symbols bcjoin-submit
EXTRA_DIST = src/sql/parser.y src/sql/lexer.l $(other_files)
# A release must build without them.
AM_DISTCHECK_CONFIGURE_FLAGS = BISON=false FLEX=false
dist-hook: $(BUILT_SOURCES)
	$(MKDIR_P) $(distdir)/src/sql/generated && cp $(BUILT_SOURCES) src/sql/parser.h $(distdir)/src/sql/generated
	chmod -R u+w $(distdir) && find $(distdir) -name __pycache__ -prune -exec rm -r {} +

uninstall-hook:
	-rmdir $(DESTDIR)$(connectdir) $(DESTDIR)$(packagedir)
	-rmdir $(DESTDIR)$(jobsdir) $(DESTDIR)$(pkgdatadir) $(DESTDIR)$(pkgincludedir)
