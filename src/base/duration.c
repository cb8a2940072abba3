#include "base/duration.h"

#include <stdio.h>

bcj_short_text bcj_seconds_text(double seconds) {
    bcj_short_text figure;
    if (seconds < 1) snprintf(figure.text, sizeof figure.text, "%.*f ms", seconds < 0.01, seconds * 1000);
    else if (seconds < 600) snprintf(figure.text, sizeof figure.text, "%.*f s", seconds < 10, seconds);
    else if (seconds < 7200) snprintf(figure.text, sizeof figure.text, "%.1f min", seconds / 60);
    else snprintf(figure.text, sizeof figure.text, "%.1f h", seconds / 3600);
    return figure;
}
