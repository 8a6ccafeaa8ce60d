<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="put">
    <roleset id="put.01" name="set somewhere">
      <aliases>
        <alias pos="v">put</alias>
      </aliases>
      <roles>
        <role descr="who sets it" f="PAG" n="0">
          <rolelinks>
            <rolelink class="placing-903" resource="VerbNet" version="verbnet3.3">agent</rolelink>
            <rolelink class="placing-903" resource="VerbNet" version="verbnet3.4">agent</rolelink>
          </rolelinks>
        </role>
        <role descr="what is set" f="PPT" n="1">
          <rolelinks>
            <rolelink class="placing-903" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="placing-903" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
        <role descr="where it ends up" f="GOL" n="2">
          <rolelinks>
            <rolelink class="placing-903" resource="VerbNet" version="verbnet3.3">destination</rolelink>
            <rolelink class="placing-903" resource="VerbNet" version="verbnet3.4">destination</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="placing-903" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="placing-903" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
