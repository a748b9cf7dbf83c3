#include <lvzoo/core/embedded.h>
#include <lvzoo/train/report/drawing/render.h>

#include <inja/inja.hpp>

namespace lvzoo::report {
namespace {

using View = inja::json;

class Templates {
 public:
  Templates() {
    environment_.set_html_autoescape(true);
    environment_.set_trim_blocks(true);
    environment_.set_lstrip_blocks(true);
    environment_.set_search_included_templates_in_files(false);
    for (const char* name : {"style.css", "drawing.svg", "legend.html", "table.html", "panel.html"}) {
      environment_.include_template(name, parse(name));
    }
    page_ = parse("page.html");
    drawing_ = parse("drawing.svg");
  }

  std::string render(const View& page) { return environment_.render(page_, page); }
  std::string render_alone(const View& drawing) {
    return environment_.render(drawing_, {{"drawing", drawing}, {"standalone", true}});
  }

 private:
  inja::Template parse(const std::string& name) {
    return environment_.parse(embedded_file("train/report/templates/" + name));
  }

  inja::Environment environment_;
  inja::Template page_, drawing_;
};

Templates& templates() {
  static Templates parsed;
  return parsed;
}

View view_of(const Drawing& drawing) { return drawing.view(); }
View view_of(const Fact& fact) { return {{"name", fact.name}, {"value", fact.value}}; }
View view_of(const LegendItem& item) { return {{"name", item.name}, {"key", view_of(item.key)}}; }
View view_of(const TextGroup& group) { return {{"name", group.name}, {"share", group.share}, {"items", group.items}}; }
View view_of(const Panel& panel);
View view_of(const Section& section);

template <typename Item>
View views_of(const std::vector<Item>& items) {
  View views = View::array();
  for (const auto& item : items) views.push_back(view_of(item));
  return views;
}

View view_of(const Panel& panel) {
  return {{"title", panel.title},
          {"caption", panel.caption},
          {"drawings", views_of(panel.drawings)},
          {"legend", views_of(panel.legend)},
          {"word_groups", views_of(panel.word_groups)},
          {"line_groups", views_of(panel.line_groups)},
          {"wide", panel.wide}};
}

View cell_view(const std::string& text, const std::string& role, const Drawing* drawing = nullptr) {
  return {{"text", text}, {"role", role}, {"drawing", drawing ? view_of(*drawing) : View()}};
}

// The roles are CSS classes.
std::string role_of(const Column& column, const std::string& cell) {
  std::string role = column.numeric ? "number" : "word";
  if (cell == "failed" || cell == "biased" || cell == "infinite" || cell == "worse" || cell == "worse at this budget")
    role += " bad";
  const std::string verdict = cell.substr(0, cell.find(" at this budget"));
  if (verdict == "best" || verdict == "better" || verdict == "equivalent") role += " good";
  if (cell.starts_with("unresolved") || cell == "none") role += " neutral";
  return role;
}

View table_view(const Section& section) {
  const Table& table = section.table;
  if (table.rows() == 0) return nullptr;
  View header = View::array();
  std::vector<View> rows(table.rows(), View::array());
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const Column& column = table.columns[index];
    const bool keyed = index == 0 && !section.row_keys.empty();
    const bool plotted = index == section.plotted_column && !section.row_plots.empty();
    header.push_back(cell_view(column.title, role_of(column, "")));
    if (plotted) header.push_back(cell_view("", "plot", &section.row_plots.back()));
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::string& cell = column.cells[row];
      rows[row].push_back(cell_view(cell, role_of(column, cell), keyed ? &section.row_keys[row] : nullptr));
      if (plotted) rows[row].push_back(cell_view("", "plot", &section.row_plots[row]));
    }
  }
  return {{"header", header}, {"rows", rows}, {"notes", table.notes}};
}

View view_of(const Section& section) {
  return {{"title", section.title},     {"panels", views_of(section.panels)}, {"legend", views_of(section.legend)},
          {"caption", section.caption}, {"table", table_view(section)},       {"small", section.small}};
}

}  // namespace

std::string render(const Page& page) {
  return templates().render({{"kind", page.kind},
                             {"title", page.title},
                             {"lead", page.lead},
                             {"command", page.command},
                             {"alerts", page.alerts},
                             {"facts", views_of(page.facts)},
                             {"sections", views_of(page.sections)},
                             {"footer", page.footer}});
}

std::map<std::string, std::string> render_plots(const Page& page) {
  std::map<std::string, std::string> plots;
  for (const Section& section : page.sections) {
    for (const Panel& panel : section.panels) {
      if (!panel.file_name.empty())
        plots[panel.file_name + ".svg"] =
            templates().render_alone(view_of(panel.standalone.value_or(panel.drawings.front())));
    }
  }
  return plots;
}

}  // namespace lvzoo::report
