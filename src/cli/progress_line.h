/* One line on a terminal's standard error, which is written over as work goes on. */
#ifndef CLI_PROGRESS_LINE_H
#define CLI_PROGRESS_LINE_H

/* A NULL line erases it. */
typedef void progress_line(const char *line);

progress_line progress_line_show;
/* That function, or NULL if standard error is no terminal. */
progress_line *progress_line_if_terminal(void);

#endif
