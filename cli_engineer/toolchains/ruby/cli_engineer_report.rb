# Loaded into every Ruby process that a check starts. It records each result of minitest, test-unit and RSpec.
# It requires no library, since that could activate another version than the one that the project's Gemfile names.
module CliEngineerReport
  REPORT = File.join(ENV.fetch("CLI_ENGINEER_REPORTS"), "cases.jsonl")

  def self.record(file, name, state, text = "")
    fields = { file: File.expand_path(file.to_s), name: name, state: state, text: text }
    line = fields.map { |key, value| "#{quoted(key)}: #{quoted(value)}" }.join(", ")
    File.open(REPORT, "a") { |report| report.write("{#{line}}\n") }
  end

  def self.described(error)
    error ? ["#{error.class}: #{error.message}", *error.backtrace].join("\n") : ""
  end

  def self.quoted(text)
    escaped = text.to_s.scrub.gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }
    %("#{escaped}")
  end

  module ForMinitest
    def record(result)
      state = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      failure = result.failure
      text = result.skipped? ? failure.message : CliEngineerReport.described(failure&.error)
      CliEngineerReport.record(result.source_location.first, "#{result.klass}::#{result.name}", state, text)
      super
    end
  end

  module ForTestUnit
    def run(result, **options)
      failures = result.failure_count + result.error_count
      skips = result.omission_count + result.pending_count
      super
    ensure
      state = "passed"
      state = "skipped" if result.omission_count + result.pending_count > skips
      state = "failed" if result.failure_count + result.error_count > failures
      fault = state == "passed" ? nil : result.faults.last
      text = fault ? [fault.message, *fault.location].join("\n") : ""
      CliEngineerReport.record(method(method_name).source_location&.first, "#{self.class}::#{local_name}", state, text)
    end
  end

  module ForRSpec
    def example_finished(example)
      result = example.execution_result
      state = result.status.to_s.sub("pending", "skipped")
      text = result.pending_message || CliEngineerReport.described(result.exception)
      record_example(example, state, text)
      super
    end

    def start(*)
      RSpec.world.example_groups.flat_map(&:descendants).each do |group|
        (group.examples - group.filtered_examples).each { |example| record_example(example, "skipped", "filtered out") }
      end
      super
    end

    # One that has no description would get one from its matcher, and only if it came that far. It goes by its code.
    def record_example(example, state, text)
      about = example.metadata
      name = about[:full_description]
      if about[:description_args].empty?
        code = File.readlines(about[:absolute_file_path])[about[:line_number] - 1].to_s.strip
        name = "#{example.example_group.metadata[:full_description]} #{code}"
      end
      CliEngineerReport.record(about[:rerun_file_path], name, state, text)
    end

    def fail_fast_limit_met?
      false
    end
  end

  HOOKS = {
    "Minitest::CompositeReporter" => ForMinitest,
    "Test::Unit::TestCase" => ForTestUnit,
    "RSpec::Core::Reporter" => ForRSpec,
  }.freeze
  NAME_OF = Module.instance_method(:name)

  # No framework is loaded yet, so each gets its hook when its class has been defined.
  TracePoint.new(:end) do |event|
    hook = HOOKS[NAME_OF.bind(event.self).call]
    event.self.prepend(hook) if hook
  end.enable
end
