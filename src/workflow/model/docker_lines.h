/* The `docker pull` and `docker run` lines of a script, checked as far as they are literal. */
#pragma once

#include "yaml/problems.h"

/* A mistake is a JX_PROBLEM_SCRIPT, at its word. */
void jx_check_docker_lines(const JxYaml *script, JxProblems *problems);
