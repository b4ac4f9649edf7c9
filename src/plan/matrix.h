/* A matrix, expanded by GitHub's rules: the cross product, then exclude, then include. */
#pragma once

#include "base/json.h"
#include "yaml/yaml.h"

/* What an error is about, so that the caller can say where it stands in the file. */
typedef struct {
    const char *key; /* of the matrix, or NULL for the whole of it */
    int index;       /* in that key's list, or -1 for the whole of it */
} JxMatrixFault;

/* Gives an array with an object for each leg: {"values": its `matrix` context, "label": "v1, v2"}.
 * More than `limit` legs are JX_ERROR_DENIED, a huge product before it is made. `fault` may be
 * NULL. The array may be empty: GitHub then runs the job once, with no matrix. */
json_t *jx_matrix_expand(const json_t *matrix, size_t limit, JxMatrixFault *fault, GError **error);
/* The same for a batch, whose values keep their spelling: an entry of `include` or `exclude` tells
 * 3.10 from 3.1. A matrix with no leg is an error. */
json_t *jx_matrix_expand_as_written(const json_t *matrix, size_t limit, JxMatrixFault *fault,
                                    GError **error);
/* The nearest node to the fault in the matrix as it is written. NULL if `matrix` is. */
const JxYaml *jx_matrix_fault_node(const JxYaml *matrix, const JxMatrixFault *fault);

/* One such object. Takes over `values`. */
json_t *jx_matrix_leg_new(json_t *values);
/* A leg's default name: "job (v1, v2)", cut to 100 characters. */
char *jx_matrix_leg_name(const char *job_name, const json_t *leg);
