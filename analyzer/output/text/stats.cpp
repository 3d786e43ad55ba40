#include "analyzer/output/text/stats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "analyzer/base/terminal.hpp"
#include "analyzer/base/text.hpp"

namespace memtoll {
namespace {

using tables::Cell;
using tables::Cells;
using tables::Result;
using tables::Stats;

bool is_text(const Cell& cell) { return std::holds_alternative<std::string_view>(cell); }

// Empty for text, and for an unknown value.
std::string digits(const Cell& cell) {
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) return std::to_string(*whole);
  const auto* decimal = std::get_if<tables::Decimal>(&cell);
  if (decimal == nullptr) return {};
  std::array<char, 64> text{};  // Not fmt: its version 9 prints a long double wrongly.
  std::snprintf(text.data(), text.size(), "%.*Lf", decimal->places, decimal->value);
  return text.data();
}

std::string text_of(const Cell& cell) { return printable(std::get<std::string_view>(cell)); }

std::string escaped(std::string_view text, std::string_view special, char escape) {
  std::string out;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) out += escape;
    out += c;
  }
  return out;
}

template <class Show>
std::string joined_cells(const Cells& cells, std::string_view separator, const Show& show) {
  std::string line;
  for (std::size_t column = 0; column < cells.size(); ++column)
    line.append(column == 0 ? "" : separator).append(show(cells[column], column));
  return line;
}

Cells header(const Result& table) { return {table.spec->columns.begin(), table.spec->columns.end()}; }

// Why the table is empty, or that it is cut. Empty if it is neither.
std::string remark(const Result& table) {
  if (table.shown_rows() == table.total_rows) return table.why_empty;
  return fmt::format("The first {} of {} rows. --rows 0 shows them all.", format_count(table.shown_rows()),
                     format_count(table.total_rows));
}

// Amounts get separators. Ids do not, so that they can be searched for and pasted.
std::string for_people(const Cell& cell, std::string_view column) {
  if (is_text(cell)) return text_of(cell);
  std::string text = digits(cell);
  if (column.ends_with("ID") || column.ends_with("Id") || column == "Pid" || column == "Tid" || column == "Strm")
    return text;
  const std::size_t first = text.starts_with('-') ? 1 : 0;
  for (std::size_t at = std::min(text.find('.'), text.size()); at > first + 3; at -= 3) text.insert(at - 3, 1, ',');
  return text;
}

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

// Cuts the text to `width`. Returns whether it was too long.
bool shorten(std::string& text, std::size_t width) {
  constexpr std::string_view kDots = "...";
  if (width_of(text) <= width) return false;
  std::size_t end = 0;
  for (std::size_t begun = 0; (begun += width_of({&text[end], 1})) + kDots.size() <= width;) ++end;
  text.replace(end, std::string::npos, kDots);
  return true;
}

// A table that is wider than `width` is split into blocks of columns, one below the other.
void text_table(const Result& table, std::size_t width, const Write& write) {
  constexpr std::size_t kWidestCell = 100;  // A longer cell pushes the rest of its own row aside.
  const std::vector<std::string>& columns = table.spec->columns;
  std::vector<std::size_t> widths(columns.size());
  std::vector<bool> left(columns.size());
  std::ranges::transform(columns, widths.begin(), &std::string::size);
  table.for_each_row([&](const Cells& cells) {
    for (std::size_t at = 0; at < cells.size(); ++at) {
      widths[at] = std::max(widths[at], std::min(kWidestCell, width_of(for_people(cells[at], columns[at]))));
      left[at] = left[at] || is_text(cells[at]);
    }
  });
  const std::size_t last = columns.size() - 1;
  bool cut = false;
  // Columns from `begin` to `end`, and then the last, which names the row and gets the room that is left.
  const auto block = [&](std::size_t begin, std::size_t end, std::size_t room) {
    const auto line = [&](const auto& text_at) {
      std::string text;
      for (std::size_t at = begin; at <= end; ++at) {
        const std::size_t column = at == end ? last : at;
        const std::size_t most = at == end ? std::min(room, widths[column]) : widths[column];
        std::string shown = text_at(column, most);
        if (width != 0 && left[column]) cut |= shorten(shown, at == end ? room : most);
        const std::string padding(most - std::min(most, width_of(shown)), ' ');
        text += (left[column] ? shown + padding : padding + shown) + "  ";
      }
      text.erase(text.find_last_not_of(' ') + 1);
      write(text + "\n");
    };
    line([&](std::size_t at, std::size_t) { return columns[at]; });
    line([&](std::size_t, std::size_t most) { return std::string(most, '-'); });
    table.for_each_row([&](const Cells& cells) {
      line([&](std::size_t at, std::size_t) { return for_people(cells[at], columns[at]); });
    });
  };
  if (width == 0) return block(0, last, widths[last]);

  const std::size_t kept = left[last] ? std::min(widths[last], width * 2 / 5) : widths[last];
  for (std::size_t at = 0; at < last; ++at) {
    if (left[at] && kept + 2 < width) widths[at] = std::min(widths[at], width - kept - 2);
  }
  std::size_t end = 0;
  do {
    const std::size_t begin = end;
    std::size_t used = 0;
    while (end < last && (end == begin || used + widths[end] + 2 + kept <= width)) used += widths[end++] + 2;
    if (begin > 0) write("\n");
    block(begin, end, std::max(kept, width - std::min(width, used)));
  } while (end < last);
  if (cut) write("\n" + wrapped("", "Long names are cut to fit the terminal. A pipe or -o gets them whole.", width));
}

std::string markdown_text(std::string_view text) { return escaped(printable(text), "\\`*_[]<>|&~$!#", '\\'); }

void markdown_table(const Result& table, const Write& write) {
  const auto line = [&](const Cells& cells) {
    const auto show = [&](const Cell& cell, std::size_t at) {
      return is_text(cell) ? markdown_text(std::get<std::string_view>(cell))
                           : for_people(cell, table.spec->columns[at]);
    };
    write("| " + joined_cells(cells, " | ", show) + " |\n");
  };
  line(header(table));
  table.builder->rows([&](const Cells& first) {
    write("|" + joined_cells(first, "|", [](const Cell& cell, std::size_t) { return is_text(cell) ? "---" : "--:"; }) +
          "|\n");
    return false;
  });
  table.for_each_row(line);
}

void render_for_people(const Stats& stats, bool markdown, std::size_t width, const Write& write) {
  const auto sentence = [&](const std::string& text) {
    return markdown ? markdown_text(text) + "\n" : wrapped("", text, width);
  };
  for (const Result& table : stats.tables) {
    const char* gap = &table == stats.tables.data() ? "" : "\n";
    const std::string title = fmt::format("{}: {}", table.spec->name, table.spec->summary);
    write(gap + (markdown ? "## " + title + "\n" : sentence(title)) + "\n");
    if (table.total_rows > 0) markdown ? markdown_table(table, write) : text_table(table, width, write);
    if (!remark(table).empty())
      write(table.total_rows > 0 ? "\n" + sentence(remark(table)) : sentence("Empty. " + remark(table)));
  }
  for (const std::string& note : stats.notes) write("\n" + sentence(note));
}

std::string csv_cell(const Cell& cell, std::size_t /*column*/) {
  if (!is_text(cell)) return digits(cell);
  std::string text = text_of(cell);
  // A spreadsheet would run these as formulas.
  const std::size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos)
    text.insert(0, "'");
  return text.find_first_of(",\";") == std::string::npos ? text : '"' + escaped(text, "\"", '"') + '"';
}

void render_csv(const Stats& stats, const Write& write, const Write& aside) {
  const auto line = [&](const Cells& cells) { write(joined_cells(cells, ",", csv_cell) + "\n"); };
  for (const Result& table : stats.tables) {
    if (&table != stats.tables.data()) write("\n");
    line(header(table));
    table.for_each_row(line);
    if (!remark(table).empty()) aside(printable(fmt::format("{}: {}", table.spec->name, remark(table))));
  }
  for (const std::string& note : stats.notes) aside(printable(note));
}

std::string json_cell(const Cell& cell, std::size_t /*column*/ = 0) {
  if (is_text(cell)) return '"' + escaped(text_of(cell), "\"\\", '\\') + '"';
  return std::holds_alternative<std::monostate>(cell) ? "null" : digits(cell);
}

void render_json(const Stats& stats, const Write& write) {
  write("{\"tables\": [");
  for (const Result& table : stats.tables) {
    const Cells columns = header(table);
    write(fmt::format("{}\n  {{\"name\": {}, \"columns\": [{}], \"total_rows\": {}, \"why_empty\": {}, \"rows\": [",
                      &table == stats.tables.data() ? "" : ",", json_cell(table.spec->name),
                      joined_cells(columns, ", ", json_cell), table.total_rows,
                      json_cell(table.total_rows == 0 ? Cell(table.why_empty) : Cell())));
    const char* separator = "";
    table.for_each_row([&](const Cells& cells) {
      const auto member = [&](const Cell& cell, std::size_t at) {
        return json_cell(columns[at]) + ": " + json_cell(cell);
      };
      write(fmt::format("{}\n    {{{}}}", std::exchange(separator, ","), joined_cells(cells, ", ", member)));
    });
    write("]}");
  }
  write(
      fmt::format("],\n \"notes\": [{}]}}\n", joined_cells({stats.notes.begin(), stats.notes.end()}, ", ", json_cell)));
}

}  // namespace

void render_stats(const Stats& stats, StatsFormat format, const Write& write, const Write& aside, std::size_t width) {
  if (format == StatsFormat::csv) return render_csv(stats, write, aside);
  if (format == StatsFormat::json) return render_json(stats, write);
  render_for_people(stats, format == StatsFormat::markdown, width, write);
}

}  // namespace memtoll
