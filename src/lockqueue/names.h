/* An entry's file is "jobexec.ROSTER.ARRIVAL-RANDOM". The default folder has other tenants. */
#pragma once

#define JX_ENTRY_PREFIX "jobexec."
