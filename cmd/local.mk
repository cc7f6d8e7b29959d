bin_PROGRAMS += sbx-run
sbx_run_SOURCES = %D%/sbx-run.c
