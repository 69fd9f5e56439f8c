// The files of viewer/, bundled into the binary.
#pragma once

extern const char viewer_html[], viewer_css[], viewer_js[], summary_page_js[];
