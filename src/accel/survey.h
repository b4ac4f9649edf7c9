/* Asks the engine which running containers have cards. It finds what no roster shows: a container
 * whose client and guardian were both killed, a kept one that was started again, and one that
 * `docker run` started. */
#pragma once

#include "accel/holder.h"
#include "engine/engine.h"

typedef struct JxSurvey JxSurvey;

/* `holders` (NULL with an error) has every vendor's, and is the callback's to take from. */
typedef void (*JxSurveyed)(GPtrArray *holders, const GError *error, void *data);

/* It remembers what it has learnt about each container, so a second run is one request. */
JxSurvey *jx_survey_new(JxEngine *engine);
/* Cancels a run. Accepts NULL. */
void jx_survey_free(JxSurvey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxSurvey, jx_survey_free)
/* One run at a time. `timeout_ms` is 0 for none. */
void jx_survey_run(JxSurvey *survey, gint64 timeout_ms, JxSurveyed done, void *data);
